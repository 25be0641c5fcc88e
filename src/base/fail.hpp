#pragma once

#include <fmt/core.h>

#include <utility>

#include "schuss/error.hpp"

namespace schuss {

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw RunError(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace schuss
