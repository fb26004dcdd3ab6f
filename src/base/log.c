#include "base/log.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/gauge.h"
#include "base/text.h"

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    char *backlog;
    size_t dropped;
    bool closing;
} logger = { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };

const char *level_name(enum level level)
{
    return level <= LEVEL_ERROR ? "error" : level == LEVEL_WARNING ? "warning" : "info";
}

static void *write_backlog(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&logger.lock);
        while (!logger.backlog && !logger.closing)
            pthread_cond_wait(&logger.changed, &logger.lock);
        SCOPED(array) char *lines = TAKE(logger.backlog);
        size_t dropped = logger.dropped;
        logger.dropped = 0;
        pthread_mutex_unlock(&logger.lock);

        if (!lines)
            return unused;
        if (gauge_enabled())
            dprintf(STDERR_FILENO, "\r\033[K");
        file_write_all(STDERR_FILENO, lines, arrlenu(lines));
        if (dropped)
            dprintf(STDERR_FILENO,
                    "worldd: warning: dropped %zu lines: the log is read too slowly\n", dropped);
    }
}

void log_open(void)
{
    if (pthread_create(&logger.thread, nullptr, write_backlog, nullptr) != 0) {
        fputs("worldd: cannot start a thread\n", stderr);
        exit(1);
    }
}

void log_write(enum level level, const char *source, const char *text)
{
    bool plain = level > LEVEL_WARNING;
    SCOPED(memory) char *safe = text_printable(text, strlen(text), "\t");
    SCOPED(memory)
    char *line =
        xasprintf("%s: %s%s%s\n", source, plain ? "" : level_name(level), plain ? "" : ": ", safe);
    size_t size = strlen(line);

    pthread_mutex_lock(&logger.lock);
    if (arrlenu(logger.backlog) > LOG_BACKLOG_MAX)
        logger.dropped++;
    else
        bytes_add(&logger.backlog, line, size);
    pthread_cond_signal(&logger.changed);
    pthread_mutex_unlock(&logger.lock);
}

void log_close(void)
{
    pthread_mutex_lock(&logger.lock);
    logger.closing = true;
    pthread_cond_signal(&logger.changed);
    pthread_mutex_unlock(&logger.lock);

    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    pthread_timedjoin_np(logger.thread, nullptr, &deadline);
}
