// The extension module holds no more than its entry point. The bindings are in libtoytorch_python.
#include <Python.h>

PyObject* toytorch_make_module(void);

PyMODINIT_FUNC PyInit__C(void) { return toytorch_make_module(); }
