#include "src/base/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <random>
#include <sstream>

#include "src/base/fail.hpp"

namespace schuss {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) refuse("{} is a directory; expected a file", path.string());
  const std::ifstream in(path, std::ios::binary);
  if (!in) refuse("cannot read {}: {}", path.string(), std::strerror(errno));
  std::ostringstream text;
  text << in.rdbuf();
  return std::move(text).str();
}

StagedFile::StagedFile(fs::path path)
    : path_(std::move(path)),
      staged_(path_.parent_path() / fmt::format(".schuss-{:08x}.tmp", std::random_device()())),
      out_(staged_, std::ios::binary) {
  if (!out_) fail("cannot write {}: {}", path_.string(), std::strerror(errno));
}

StagedFile::~StagedFile() {
  std::error_code ignored;
  fs::remove(staged_, ignored);
}

void StagedFile::finish() {
  if (!out_.is_open()) return;
  out_.close();
  const int descriptor = out_ ? open(staged_.c_str(), O_RDONLY) : -1;
  const bool synced = descriptor >= 0 && fsync(descriptor) == 0;
  const int cause = errno;
  if (descriptor >= 0) close(descriptor);
  if (!synced) fail("cannot write {}: {}", path_.string(), std::strerror(cause));
}

void StagedFile::publish() {
  finish();
  std::error_code error;
  fs::rename(staged_, path_, error);
  if (error) fail("cannot write {}: {}", path_.string(), error.message());
}

bool is_taken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

}  // namespace schuss
