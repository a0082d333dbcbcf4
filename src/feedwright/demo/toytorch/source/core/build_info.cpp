#include <tinyhash.h>
#include <toytorch/config.h>
#include <toytorch/toytorch.h>

namespace toytorch {

const char* version() { return TOYTORCH_VERSION; }
const char* blas_name() { return TOYTORCH_BLAS; }
std::uint64_t checksum(const std::string& bytes) { return tinyhash::hash(bytes); }

}  // namespace toytorch
