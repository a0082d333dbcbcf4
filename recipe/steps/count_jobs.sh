# Left alone, conda-build gives the number of cores as CPU_COUNT. One compile can take 7 GB with CUDA, and 3 GB without.
cores="$(getconf _NPROCESSORS_ONLN)"
_jobs="${CPU_COUNT:-${cores}}"
limits=("${_most_jobs:-${_jobs}}")
if ((_jobs == cores)); then
  if [[ "$(uname)" == Darwin ]]; then
    bytes="$(sysctl -n hw.memsize)"
  else
    bytes=$(($(getconf _PHYS_PAGES) * $(getconf PAGE_SIZE)))
  fi
  limits+=($((bytes / 1000000000 / (USE_CUDA ? 7 : 3))))
fi
# Outside CI, one core stays free. A count below the cores, such as one that fits the memory, leaves one already.
[[ -n "${CI}" ]] || ((_jobs < cores)) || limits+=($((_jobs - 1)))
for limit in "${limits[@]}"; do
  _jobs=$((limit < _jobs ? limit : _jobs))
done
_jobs=$((_jobs > 1 ? _jobs : 1))
echo "compiling with ${_jobs} jobs"
