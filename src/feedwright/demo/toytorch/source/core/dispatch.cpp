#include "dispatch.h"

#include <map>
#include <stdexcept>

namespace toytorch {

static std::map<std::string, Operator>& table() {
  static std::map<std::string, Operator> operators;
  return operators;
}

Register::Register(const char* name, Operator function) { table().emplace(name, std::move(function)); }

void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

Value call(const std::string& name, const std::vector<Value>& arguments) {
  try {
    const auto found = table().find(name);
    require(found != table().end(), "there is no such operator");
    return found->second(arguments);
  } catch (const std::invalid_argument& problem) {
    throw std::invalid_argument(name + ": " + problem.what());
  }
}

std::vector<std::string> operators() {
  std::vector<std::string> names;
  for (const auto& entry : table()) names.push_back(entry.first);
  return names;
}

}  // namespace toytorch
