// Preloaded into postern, this counts each change to a file under CUT_FOLDER, SQLite's included. At number CUT_AT it
// writes half of the data and sends SIGKILL; with CUT_FULL, that and all later changes that need room fail instead.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((typeof(&name))dlsym(RTLD_NEXT, #name))

static const char *folder;
static long changes, at;
static int full;

__attribute__((constructor)) static void start(void) {
  folder = getenv("CUT_FOLDER");
  at = atol(getenv("CUT_AT"));
  full = getenv("CUT_FULL") != NULL;
  unsetenv("LD_PRELOAD");
}

__attribute__((destructor)) static void report(void) { fprintf(stderr, "changes: %ld\n", changes); }

static int is_cut(const char *path) {
  if (!folder || strncmp(path, folder, strlen(folder))) return 0;
  return __atomic_add_fetch(&changes, 1, __ATOMIC_SEQ_CST) >= at && at > 0;
}

static int is_cut_file(int descriptor) {
  char link[32], path[4096] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  return readlink(link, path, sizeof path - 1) > 0 && is_cut(path);
}

static int fail(void) {
  if (!full) kill(getpid(), SIGKILL);
  errno = ENOSPC;
  return -1;
}

ssize_t write(int descriptor, const void *data, size_t size) {
  if (!is_cut_file(descriptor)) return REAL(write)(descriptor, data, size);
  REAL(write)(descriptor, data, size / 2);
  return fail();
}

ssize_t pwrite64(int descriptor, const void *data, size_t size, off64_t offset) {
  // A full disk still lets a file's own blocks be written over.
  struct stat facts;
  int needs_room = fstat(descriptor, &facts) || offset + (off64_t)size > facts.st_size;
  if (!is_cut_file(descriptor) || (full && !needs_room)) return REAL(pwrite64)(descriptor, data, size, offset);
  REAL(pwrite64)(descriptor, data, size / 2, offset);
  return fail();
}

ssize_t pwrite(int descriptor, const void *data, size_t size, off_t offset) {
  return pwrite64(descriptor, data, size, offset);
}

int mkdir(const char *path, mode_t mode) {
  return access(path, F_OK) && is_cut(path) ? fail() : REAL(mkdir)(path, mode);
}

int rename(const char *from, const char *to) { return is_cut(to) && !full ? fail() : REAL(rename)(from, to); }
int unlink(const char *path) { return is_cut(path) && !full ? fail() : REAL(unlink)(path); }
int rmdir(const char *path) { return is_cut(path) && !full ? fail() : REAL(rmdir)(path); }

int ftruncate64(int descriptor, off64_t size) {
  return is_cut_file(descriptor) && !full ? fail() : REAL(ftruncate64)(descriptor, size);
}
