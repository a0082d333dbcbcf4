rem The bindings' DLL goes beside the others. Of the rest, only its import library is not in the prefix already.
move /y "%SP_DIR%\torch\bin\torch_python.dll" "%LIBRARY_BIN%"
move /y "%SP_DIR%\torch\lib\torch_python.lib" "%SP_DIR%\torch"
for %%d in (bin lib share include\ATen include\c10 include\caffe2 include\torch) do rmdir /s /q "%SP_DIR%\torch\%%d"
mkdir "%SP_DIR%\torch\lib"
move /y "%SP_DIR%\torch\torch_python.lib" "%SP_DIR%\torch\lib"
