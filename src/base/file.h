/* Files and folders. Any thread; all of these may block on a disk. */
#pragma once

#include "base/clock.h"
#include "base/error.h"

/* Opens a regular file for reading and returns the descriptor. Never blocks on a FIFO. */
int file_open(const char *path, struct error *err) MUST_CHECK;
/* Makes file_open refuse this file with -EDEADLK, since closing any descriptor of a file drops the
 * process's locks on it. Call it before other threads open files. */
void file_protect(const char *path);
/* Reads a whole file of at most `limit` bytes and adds a terminator. The caller frees *text. */
int file_read(const char *path, size_t limit, char **text, size_t *size, struct error *err)
    MUST_CHECK;
/* These return 0, or -1 with errno set. */
int file_write_all(int fd, const void *data, size_t size);
int file_copy_all(int from, int to);
/* Fails if `to` exists. */
int file_rename_new(const char *from, const char *to);

bool file_exists(const char *path);
/* When the file last changed or was replaced, on the wall clock; 0 if it is missing. */
usec_t file_changed_at(const char *path);

/* Appends the names in `folder` that end in `suffix`, sorted. Hidden files are left out. */
int folder_list(const char *folder, const char *suffix, char ***names, struct error *err)
    MUST_CHECK;
/* Creates a folder and its parents. */
int folder_make(const char *path, mode_t mode, struct error *err) MUST_CHECK;
/* Removes a file, or a folder with all that is in it, as far as it can. */
void folder_remove(const char *path);
/* Makes the folder's entries durable. */
int folder_sync(const char *path, struct error *err) MUST_CHECK;

/* A file or folder that appears whole or not at all. The first makes an empty, hidden one beside
 * `path`; the caller frees *draft. Unless `status` is an error, the second syncs it and gives it
 * its name, replacing nothing but an empty folder; otherwise it removes it. Returns the outcome. */
int file_begin_draft(const char *path, bool folder, char **draft, struct error *err) MUST_CHECK;
int file_end_draft(const char *draft, const char *path, int status, struct error *err) MUST_CHECK;

/* `name` inside `folder`, or `name` itself if it is absolute. The caller frees it. */
char *path_join(const char *folder, const char *name);
/* `path` inside the current folder, unless it is absolute. The caller frees it. */
char *path_absolute(const char *path);
/* Whether a path is the folder, or in it. Both must have come from realpath. */
bool path_within(const char *path, const char *folder);
/* The path of one of worldd's own files: `name` beside this program in a build tree, otherwise
 * in the folder `installed`. The caller frees it. */
char *path_of_support_file(const char *installed, const char *name);

/* Returns a memfd that cannot shrink, so that no process that maps it can be made to fault. */
int memfd_make(const char *name, uint64_t size, struct error *err) MUST_CHECK;
