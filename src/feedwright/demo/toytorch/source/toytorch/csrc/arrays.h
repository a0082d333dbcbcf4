// Copies between NumPy arrays and tensors.
#pragma once

#define PY_SSIZE_T_CLEAN
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <Python.h>
#include <numpy/ndarrayobject.h>
#include <toytorch/toytorch.h>

#include <cstring>
#include <stdexcept>

template <class T>
toytorch::Value copy_array(PyArrayObject* array) {
  const auto* first = static_cast<const T*>(PyArray_DATA(array));
  toytorch::Shape shape(PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array));
  return toytorch::Tensor<T>(shape, std::vector<T>(first, first + PyArray_SIZE(array)));
}

inline toytorch::Value from_array(PyObject* object) {
  auto* array = reinterpret_cast<PyArrayObject*>(object);
  switch (PyArray_Check(object) && PyArray_ISCARRAY_RO(array) ? PyArray_TYPE(array) : NPY_NOTYPE) {
    case NPY_FLOAT: return copy_array<float>(array);
    case NPY_DOUBLE: return copy_array<double>(array);
    case NPY_CFLOAT: return copy_array<std::complex<float>>(array);
    case NPY_CDOUBLE: return copy_array<std::complex<double>>(array);
    default: throw std::invalid_argument("expected a contiguous array of floats or complex numbers");
  }
}

inline PyObject* to_array(const toytorch::Value& value) {
  static const int types[] = {NPY_FLOAT, NPY_DOUBLE, NPY_CFLOAT, NPY_CDOUBLE};
  const auto copy = [&](const auto& x) {
    std::vector<npy_intp> shape(x.shape.begin(), x.shape.end());
    auto* array = reinterpret_cast<PyArrayObject*>(PyArray_SimpleNew(shape.size(), shape.data(), types[value.index()]));
    if (array && !x.data.empty()) std::memcpy(PyArray_DATA(array), x.data.data(), PyArray_NBYTES(array));
    return PyArray_Return(array);
  };
  return std::visit(copy, value);
}
