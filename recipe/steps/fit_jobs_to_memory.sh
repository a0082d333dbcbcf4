# One compile can take 7 GB with CUDA, and 3 GB without.
gigabytes=$(($(getconf _PHYS_PAGES) * $(getconf PAGE_SIZE) / 1000000000))
MAX_JOBS=$((gigabytes / (USE_CUDA ? 7 : 3)))
export MAX_JOBS=$((MAX_JOBS > CPU_COUNT ? CPU_COUNT : MAX_JOBS > 1 ? MAX_JOBS : 1))
