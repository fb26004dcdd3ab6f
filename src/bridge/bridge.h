/* The bridge carries a world's messages through NATS without reading them. What must not be lost is
 * kept by worldd, so after any failure the bridge simply connects again. */
#pragma once

#include <nats/nats.h>

#include "base/clock.h"
#include "rpc/program.h"

struct settings {
    const char *url, *world, *cluster, *address;
    const char *credentials, *user, *password_file, *token_file;
    const char *authority, *certificate, *key;
    uint64_t replicas;
};

/* options.c. It ends the program if a setting is wrong. */
natsOptions *options_from(const struct settings *settings);
/* The addresses, without any passwords in them. The caller frees it. */
char *options_shown_url(const struct settings *settings);

/* broker.c. `receive` is called on other threads, and the rest is for the main one. */
struct broker;

struct broker *broker_new(const struct settings *settings, const char *world,
                          void (*receive)(const char *data, size_t size));
/* Connects, creates the stream and this world's consumer if they are missing, and listens. */
int broker_connect(struct broker *b, struct error *err) MUST_CHECK;
void broker_disconnect(struct broker *b);
/* A null world is all of them. A stored message goes through the stream. */
int broker_post(struct broker *b, const char *world, bool stored, const char *data, size_t size,
                struct error *err) MUST_CHECK;
/* It becomes readable when something has gone wrong, which broker_check then tells. */
int broker_alarm(const struct broker *b);
int broker_check(struct broker *b, struct error *err) MUST_CHECK;
