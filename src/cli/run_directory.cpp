#include "src/cli/run_directory.hpp"

#include <fmt/chrono.h>

#include <array>
#include <ctime>

#include "src/base/fail.hpp"
#include "src/base/files.hpp"
#include "src/cli/console.hpp"
#include "src/model/model_file.hpp"

namespace schuss::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array kRunFiles{kModelFileName, "config.json", "history.csv", "summary.json"};

std::optional<fs::path> existing_run_file(const fs::path& directory) {
  for (const char* name : kRunFiles) {
    if (is_taken(directory / name)) return directory / name;
  }
  return std::nullopt;
}

// Making the directory is what claims it, so runs that start together get one each.
fs::path fresh_directory(const fs::path& parent) {
  const std::string stamp = fmt::format("{:%Y%m%d-%H%M%S}", fmt::localtime(std::time(nullptr)));
  for (int attempt = 1;; ++attempt) {
    fs::path path = parent / (attempt == 1 ? stamp : fmt::format("{}-{}", stamp, attempt));
    if (!is_taken(path) && fs::create_directories(path)) return path;
  }
}

void check_replaceable(const fs::path& directory, bool overwrite) {
  std::error_code ignored;
  if (is_taken(directory) && !fs::is_directory(directory, ignored)) {
    refuse("--out {} is not a directory", directory.string());
  }
  const std::optional<fs::path> file = existing_run_file(directory);
  if (!file) return;
  try {
    load_model(directory);
  } catch (const InputError&) {  // other programs use these names too
    refuse("{} exists, and is not part of a schuss run; choose another --out", file->string());
  }
  if (!overwrite) {
    refuse("{} holds a run; choose another --out, or pass --overwrite to replace it",
           directory.string());
  }
  for (const char* name : kRunFiles) {
    if (fs::is_directory(directory / name, ignored)) {
      refuse("{} is a directory; choose another --out", (directory / name).string());
    }
  }
}

}  // namespace

RunDirectory::RunDirectory(const Destination& destination, bool dry_run)
    : destination_(destination), path_(destination.out.value_or("schuss-runs")) {
  if (path_.empty()) refuse("--out is empty; expected a directory");
  if (destination.out) check_replaceable(path_, destination.overwrite);
  if (dry_run) return;
  try {
    make(path_);
    const StagedFile probe(path_ / kModelFileName);
  } catch (const std::runtime_error& error) {
    refuse("{}; choose another --out", error.what());
  }
}

// `remove` takes only empty directories.
RunDirectory::~RunDirectory() {
  std::error_code ignored;
  for (const fs::path& directory : made_) fs::remove(directory, ignored);
}

void RunDirectory::make(const fs::path& directory) {
  for (fs::path path = directory; !path.empty() && !is_taken(path); path = path.parent_path()) {
    made_.push_back(path);
  }
  std::error_code error;
  fs::create_directories(directory, error);
  if (error) fail("cannot create {}: {}", directory.string(), error.message());
}

void RunDirectory::save(const Config& config, const Result& result, Json& summary) {
  fs::path directory = path_;
  const bool may_replace = destination_.overwrite && result.status != Status::interrupted;
  if (!destination_.out) {
    directory = fresh_directory(path_);
  } else if (existing_run_file(path_) && !may_replace) {
    directory = fresh_directory(path_);
    say(fmt::format("{} holds another run, so this one is in {}", path_.string(),
                    directory.string()));
  }
  make(directory);  // a failed run beside this one may have removed it
  summary["out"] = directory.string();
  Json with_choices = summary;
  with_choices["choices"] = describe(result.choices);

  std::array<StagedFile, 4> files{
      StagedFile(directory / kRunFiles[0]), StagedFile(directory / kRunFiles[1]),
      StagedFile(directory / kRunFiles[2]), StagedFile(directory / kRunFiles[3])};
  write_model(files[0].out(), *result.model);
  files[1].out() << to_json(config) << '\n';
  files[2].out() << history_csv(result.history);
  files[3].out() << pretty(with_choices);
  for (StagedFile& file : files) file.finish();  // all four are on disk before any is replaced
  for (StagedFile& file : files) file.publish();
}

}  // namespace schuss::cli
