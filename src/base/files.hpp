#pragma once

#include <filesystem>
#include <fstream>
#include <string>

namespace schuss {

// Throws InputError if the file cannot be read.
std::string read_file(const std::filesystem::path& path);

// A file that appears whole or not at all. It is written beside its final place, and removed
// unless published. Failures throw RunError.
class StagedFile {
 public:
  explicit StagedFile(std::filesystem::path path);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  std::ostream& out() { return out_; }
  void finish();   // once this returns, a full disk can no longer fail the file
  void publish();  // finishes, and replaces whatever has the name

 private:
  std::filesystem::path path_, staged_;
  std::ofstream out_;
};

// Whether anything has the name, even a broken link.
bool is_taken(const std::filesystem::path& path);

}  // namespace schuss
