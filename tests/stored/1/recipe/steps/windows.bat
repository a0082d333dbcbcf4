set USE_CUDA=0
%PYTHON% -m pip install .
if %ERRORLEVEL% neq 0 exit 1
