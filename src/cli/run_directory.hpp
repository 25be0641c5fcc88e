#pragma once

#include <filesystem>

#include "src/cli/commands.hpp"
#include "src/cli/results.hpp"

namespace schuss::cli {

// Where a run is saved. Files already there are never lost, except an earlier run's four under
// --overwrite, and those only to a run that finished.
class RunDirectory {
 public:
  // Refuses now what would fail after the training. Nothing is left behind unless a run is saved.
  RunDirectory(const Destination& destination, bool dry_run);
  RunDirectory(const RunDirectory&) = delete;
  RunDirectory& operator=(const RunDirectory&) = delete;
  ~RunDirectory();

  // Adds the directory's name to `summary` as "out".
  void save(const Config& config, const Result& result, Json& summary);

 private:
  void make(const std::filesystem::path& directory);

  Destination destination_;
  std::filesystem::path path_;
  std::vector<std::filesystem::path> made_;  // innermost first
};

}  // namespace schuss::cli
