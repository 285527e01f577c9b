#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

namespace gpserve::server {

struct CacheSize {
  size_t count = 0;
  size_t bytes = 0;
};

// Keeps the most recently used values within a count and a size. An evicted value lives on for as
// long as somebody holds it.
template <typename Key, typename Value>
class LruCache {
 public:
  explicit LruCache(CacheSize limit) : limit_(limit) {}

  // Null if it is absent.
  std::shared_ptr<const Value> Find(const Key& key) {
    const std::lock_guard lock(mutex_);
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->value;
  }

  void Insert(const Key& key, std::shared_ptr<const Value> value, size_t bytes) {
    Entries evicted;  // Declared before the lock, so that nobody waits while they are freed.
    const std::lock_guard lock(mutex_);
    Evict(key, evicted);
    entries_.push_front({key, std::move(value), bytes});
    index_[key] = entries_.begin();
    bytes_ += bytes;
    while (index_.size() > limit_.count || bytes_ > limit_.bytes) {
      Evict(entries_.back().key, evicted);
    }
  }

  void Erase(const Key& key) {
    Entries evicted;
    const std::lock_guard lock(mutex_);
    Evict(key, evicted);
  }

  CacheSize limit() const { return limit_; }

  CacheSize size() const {
    const std::lock_guard lock(mutex_);
    return {index_.size(), bytes_};
  }

 private:
  struct Entry {
    Key key;
    std::shared_ptr<const Value> value;
    size_t bytes;
  };
  using Entries = std::list<Entry>;

  void Evict(const Key& key, Entries& evicted) {
    const auto found = index_.find(key);
    if (found == index_.end()) return;
    bytes_ -= found->second->bytes;
    evicted.splice(evicted.end(), entries_, found->second);
    index_.erase(found);
  }

  const CacheSize limit_;
  mutable std::mutex mutex_;
  Entries entries_;  // the most recently used first
  std::map<Key, typename Entries::iterator> index_;
  size_t bytes_ = 0;
};

}  // namespace gpserve::server
