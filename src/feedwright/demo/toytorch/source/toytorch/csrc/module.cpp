#include "arrays.h"

#ifdef USE_CUDA
#include <toytorch/cuda.h>
#endif

namespace {

PyObject* call(PyObject*, PyObject* args) {
  const char* name;
  PyObject* arrays;
  if (!PyArg_ParseTuple(args, "sO!", &name, &PyTuple_Type, &arrays)) return nullptr;
  try {
    std::vector<toytorch::Value> values;
    for (Py_ssize_t i = 0; i < PyTuple_Size(arrays); ++i) values.push_back(from_array(PyTuple_GetItem(arrays, i)));
    return to_array(toytorch::call(name, values));
  } catch (const std::exception& problem) {
    return PyErr_Format(PyExc_ValueError, "%s", problem.what());
  }
}

PyObject* operators(PyObject*, PyObject*) {
  std::string names;
  for (const auto& name : toytorch::operators()) names += name + " ";
  return PyUnicode_FromString(names.c_str());
}

PyObject* checksum(PyObject*, PyObject* args) {
  const char* bytes;
  Py_ssize_t size;
  if (!PyArg_ParseTuple(args, "y#", &bytes, &size)) return nullptr;
  return PyLong_FromUnsignedLongLong(toytorch::checksum(std::string(bytes, size)));
}

#ifdef USE_CUDA
PyObject* cuda_device_count(PyObject*, PyObject*) { return PyLong_FromLong(toytorch::cuda::device_count()); }

PyObject* cuda_axpy(PyObject*, PyObject* args) {
  float a;
  Py_buffer x, y;
  if (!PyArg_ParseTuple(args, "fy*w*", &a, &x, &y)) return nullptr;
  const char* problem = "the lengths differ";
  if (x.len == y.len) {
    problem = toytorch::cuda::axpy(a, static_cast<float*>(x.buf), static_cast<float*>(y.buf), x.len / sizeof(float));
  }
  PyBuffer_Release(&x);
  PyBuffer_Release(&y);
  if (problem) return PyErr_Format(PyExc_RuntimeError, "%s", problem);
  Py_RETURN_NONE;
}
#endif

PyMethodDef methods[] = {
    {"call", call, METH_VARARGS, "Runs the named operator on a tuple of arrays."},
    {"operators", operators, METH_NOARGS, "The operators' names, with spaces between."},
    {"checksum", checksum, METH_VARARGS, "A 64-bit hash of some bytes."},
#ifdef USE_CUDA
    {"cuda_device_count", cuda_device_count, METH_NOARGS, "The number of GPUs."},
    {"cuda_axpy", cuda_axpy, METH_VARARGS, "y += a * x on the GPU, for buffers of float32."},
#endif
    {nullptr, nullptr, 0, nullptr},
};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "toytorch._C", nullptr, -1, methods};

}  // namespace

extern "C" PyObject* toytorch_make_module() {
  import_array();
  PyObject* module = PyModule_Create(&definition);
  if (!module) return nullptr;
#ifdef Py_GIL_DISABLED
  PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
  if (PyModule_AddStringConstant(module, "version", toytorch::version()) < 0 ||
      PyModule_AddStringConstant(module, "blas", toytorch::blas_name()) < 0 ||
      PyModule_AddStringConstant(module, "python_version", PY_VERSION) < 0) {
    Py_CLEAR(module);
  }
  return module;
}
