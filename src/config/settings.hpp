#pragma once

#include "schuss/config.hpp"
#include "src/config/table.hpp"

namespace schuss::config {

// Every key, bound to the fields of `config`.
Table settings(Config& config);

}  // namespace schuss::config
