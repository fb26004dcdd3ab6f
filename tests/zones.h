/* Several worlds in one test or benchmark, each in a folder of the scratch folder, and a broker. */
#pragma once

#include "harness.h"

/* Makes a zone the one that commands and the harness mean. Null is the scratch folder. */
void zone_enter(const char *name);
/* The same, and returns true, for use in a condition. */
#define IN(name) (zone_enter(name), true)
int64_t zone_backlog(const char *name);
bool zone_knows(const char *name, const char *other);

/* One that the system will not hand to anyone else meanwhile. */
int spare_port(void);
/* Starts nats-server, with its store in "broker" of the scratch folder, and returns its pid once it
 * listens. */
int broker_start(int port, const char *options);
/* Writes the current zone's bridge.service. `more` continues its [Config]. */
void put_bridge(const char *name, int port, const char *more);
