rem Left alone, conda-build gives the number of cores as CPU_COUNT. One compile can take 7 GB with CUDA, and 3 GB without.
rem The eight numbers are a MEMORYSTATUSEX: its own size comes first, and the bytes of memory second.
"%PYTHON%" -c "import ctypes, os; status = (ctypes.c_uint64 * 8)(64); ctypes.windll.kernel32.GlobalMemoryStatusEx(status); print(os.cpu_count(), status[1] // 10**9)" > _machine.txt
for /f "tokens=1" %%n in (_machine.txt) do set "_cores=%%n"
for /f "tokens=2" %%n in (_machine.txt) do set /a "_fitting=%%n / (3 + 4 * USE_CUDA)"
del _machine.txt
set "_jobs=%_cores%"
if defined CPU_COUNT set "_jobs=%CPU_COUNT%"
if %_jobs% equ %_cores% if %_fitting% lss %_jobs% set "_jobs=%_fitting%"
if not defined _most_jobs set "_most_jobs=%_jobs%"
if %_most_jobs% lss %_jobs% set "_jobs=%_most_jobs%"
if %_jobs% lss 1 set "_jobs=1"
echo compiling with %_jobs% jobs
