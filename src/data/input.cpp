#include "src/data/input.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "src/base/fail.hpp"

namespace schuss {

void Input::Close::operator()(archive* handle) const { archive_read_free(handle); }

Input::Input(const std::filesystem::path& path) : name_(path.string()), archive_(archive_read_new()) {
  if (access(path.c_str(), R_OK) != 0) refuse("cannot read {}: {}", name_, std::strerror(errno));
  if (std::filesystem::is_directory(path)) refuse("{} is a directory; expected a data file", name_);
  archive* handle = archive_.get();
  archive_read_support_filter_gzip(handle);
  archive_read_support_filter_bzip2(handle);
  archive_read_support_filter_xz(handle);
  archive_read_support_filter_zstd(handle);
  archive_read_support_format_zip(handle);
  archive_read_support_format_empty(handle);
  archive_read_support_format_raw(handle);
  if (archive_read_open_filename(handle, path.c_str(), 256 << 10) != ARCHIVE_OK) refuse_damaged();
  next_member();
}

bool Input::is_zip() const {
  return (archive_format(archive_.get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_ZIP;
}

void Input::next_member() {
  peeked_.clear();
  member_.reset();
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(archive_.get(), &entry);
  if (status == ARCHIVE_EOF) return;
  if (status < ARCHIVE_WARN) refuse_damaged();
  const char* name = archive_entry_pathname(entry);
  member_ = name != nullptr ? name : "";
}

bool Input::starts_with(std::string_view prefix) {
  if (peeked_.size() < prefix.size()) {
    std::string more(prefix.size() - peeked_.size(), '\0');
    peeked_.append(more, 0, read_fresh(more.data(), std::ssize(more)));
  }
  return peeked_.starts_with(prefix);
}

std::int64_t Input::read(void* to, std::int64_t bytes) {
  const std::int64_t known = std::min<std::int64_t>(bytes, std::ssize(peeked_));
  char* rest = std::copy_n(peeked_.begin(), known, static_cast<char*>(to));
  peeked_.erase(0, known);
  return known + read_fresh(rest, bytes - known);
}

std::int64_t Input::read_fresh(char* to, std::int64_t bytes) {
  std::int64_t done = 0;
  while (member_ && done < bytes) {
    const la_ssize_t count = archive_read_data(archive_.get(), to + done, bytes - done);
    if (count < 0) refuse_damaged();
    if (count == 0) break;
    done += count;
  }
  return done;
}

void Input::refuse_damaged() const {
  const char* cause = archive_error_string(archive_.get());
  std::string text = cause != nullptr ? cause : "unexpected end";
  std::erase(text, '\n');
  refuse("{} is truncated or damaged ({}); copy or download it again", name_, text);
}

}  // namespace schuss
