find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)

add_library(toytorch_python SHARED module.cpp)
target_link_libraries(toytorch_python PRIVATE toytorch Python::Module Python::NumPy)
if(APPLE)
  target_link_options(toytorch_python PRIVATE "LINKER:-undefined,dynamic_lookup")
endif()
if(USE_CUDA)
  target_link_libraries(toytorch_python PRIVATE toytorch_cuda)
  target_compile_definitions(toytorch_python PRIVATE USE_CUDA)
endif()

Python_add_library(_C MODULE WITH_SOABI stub.c)
target_link_libraries(_C PRIVATE toytorch_python)
set_target_properties(_C PROPERTIES INSTALL_RPATH "${here}/lib")

install(TARGETS toytorch_python LIBRARY DESTINATION lib ARCHIVE DESTINATION lib RUNTIME DESTINATION lib)
install(TARGETS _C DESTINATION .)
