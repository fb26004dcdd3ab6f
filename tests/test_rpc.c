/* The socket, spoken to directly. */
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "rpc/rpc.h"
#include "suite.h"

static struct error err;
static int daemon_pid;

static struct rpc_client connect_client(void)
{
    if (!daemon_pid) {
        put_test_schema();
        daemon_pid = world_start("--paused");
    }
    int fd = socket_connect("socket", &err);
    ASSERT_OK(fd, err);
    return RPC_CLIENT(fd);
}

static msgpack_object receive(struct rpc_client *client)
{
    struct frame frame = {};
    if (inbox_receive(&client->inbox, client->fd, &frame, &err) < 0)
        give_up("%s", err.message);
    return frame.root;
}

#define BYTES(literal) literal, sizeof(literal) - 1

static const struct {
    const char *bytes;
    size_t size;
    const char *says;
} bad[] = {
    { BYTES("GET / HTTP/1.1\r\n\r\n"), "a request is the array" },
    { BYTES("\xdd\xff\xff\xff\xff"), "larger than the limit" },
    { BYTES("\x94\x00\x01\xa5statu\x90"), "did you mean \"status\"" },
    { BYTES("\x94\x00\x01\x07\x90"), "unknown method" },
    { BYTES("\x94\x00\x01\xa4step\x91\x05"), "holds one map" },
    { BYTES("\x94\x00\x01\xa4step\x91\x81\xa1n\x05"), "no parameter \"n\"; it takes count" },
    { BYTES("\x94\x00\x01\xa4step\x91\x81\xa5"
            "count\xff"),
      "count must be a whole number" },
    { BYTES("\x94\x00\x01\xa5start\x91\x81\xa5units\x91\x01"), "must be a string" },
    { BYTES("\x94\x00\x01\xa3get\x90"), "given by its id" },
    { BYTES("\x94\x00\x01\xa3sql\x90"), "query must be a string" },
    { BYTES("\x94\x00\x01\xa5spawn\x91\x81\xaa"
            "components\x81\xa5"
            "Count\x81\xa5value\xc3"),
      "must be of type i32" },
};

START_TEST(a_wrong_frame_gets_an_error_and_harms_nothing)
{
    struct rpc_client client = connect_client();
    ck_assert_int_eq(file_write_all(client.fd, bad[_i].bytes, bad[_i].size), 0);
    ASSERT_HAS(object_text(object_get(object_at(receive(&client), 2), "message")), bad[_i].says);
    ck_assert_int_eq(number_in(ctl("status"), "entities"), 0);
    world_stop(daemon_pid);
}
END_TEST

static void pack_spawn(struct pack *requests, uint64_t id)
{
    struct pack p = {};
    pack_map(&p, nullptr);
    pack_map(&p, "components");
    pack_map(&p, "Count");
    pack_uint(&p, "value", id);
    for (int i = 0; i < 3; i++)
        pack_end(&p);
    rpc_pack_request(requests, id, "spawn", &p);
}

START_TEST(pipelined_requests_apply_in_order_and_share_saves)
{
    enum { REQUESTS = 3000 };
    struct rpc_client client = connect_client();
    struct pack requests = {};
    for (uint64_t id = 0; id < REQUESTS; id++)
        pack_spawn(&requests, id);
    ck_assert_int_eq(file_write_all(client.fd, requests.data, arrlenu(requests.data)), 0);
    shutdown(client.fd, SHUT_WR);
    for (int i = 0; i < REQUESTS; i++)
        ck_assert(object_is_nil(object_at(receive(&client), 2)));
    ck_assert_int_lt(number_in(ctl("status"), "saves"), REQUESTS / 10);
    ck_assert_int_eq(query_number("SELECT count(*) FROM Count WHERE value = entity - 1024"),
                     REQUESTS);
    world_stop(daemon_pid);
}
END_TEST

START_TEST(a_client_that_never_reads_is_left_unread)
{
    struct rpc_client client = connect_client();
    struct pack requests = {};
    for (uint64_t id = 0; id < 1000; id++)
        rpc_pack_request(&requests, id, "status", nullptr);
    size_t sent = 0;
    for (int refusals = 0; refusals < 20;) {
        ck_assert_uint_lt(sent, 32 * MIB);
        size_t at = sent % arrlenu(requests.data);
        ssize_t size =
            send(client.fd, requests.data + at, arrlenu(requests.data) - at, MSG_DONTWAIT);
        sent += (size_t)MAX(size, 0);
        refusals = size < 0 ? refusals + 1 : 0;
        if (size < 0)
            must("svcctl status");
    }
    world_stop(daemon_pid);
}
END_TEST

START_TEST(mutated_requests_never_bring_the_daemon_down)
{
    static const char *const methods[] = { "get",  "set", "remove", "despawn", "spawn",
                                           "logs", "sql", "show",   "stop" };
    uint64_t seed = 1;
    for (int round = 0; round < 1500; round++) {
        struct rpc_client client = connect_client();
        struct pack p = {};
        pack_spawn(&p, 1);
        struct frame sample = frame_from_pack(&p);
        struct pack parameters = {}, request = {};
        pack_object(&parameters, nullptr, object_at(object_at(sample.root, 3), 0));
        rpc_pack_request(&request, 1, methods[random_below(&seed, COUNT(methods))], &parameters);
        for (int hits = 0; hits < 2; hits++)
            request.data[random_below(&seed, arrlenu(request.data))] =
                (char)random_below(&seed, 256);
        file_write_all(client.fd, request.data, arrlenu(request.data));
        shutdown(client.fd, SHUT_WR);
        while (inbox_receive(&client.inbox, client.fd, &sample, &err) >= 0)
            continue;
        rpc_client_cleanup(&client);
    }
    ck_assert_int_eq(number_in(ctl("status"), "pid"), daemon_pid);
    world_stop(daemon_pid);
}
END_TEST

START_TEST(stepping_ends_when_its_caller_goes)
{
    struct rpc_client client = connect_client();
    file_write_all(client.fd, BYTES("\x94\x00\x01\xa4step\x91\x81\xa5"
                                    "count\xcf\0\0\x10\0\0\0\0\0"));
    WAIT_UNTIL(world_tick() > 0);
    rpc_client_cleanup(&client);
    int64_t tick = number_in(ctl("step"), "tick");
    ck_assert_int_eq(world_tick(), tick);
    world_stop(daemon_pid);
}
END_TEST

START_TEST(the_socket_is_private_and_found_however_long_its_path)
{
    char *folder = xasprintf("%0200d", 0);
    struct stat status;
    put_test_schema();
    must("mkdir %s", folder);
    unsetenv("WORLDD_SOCKET");
    int pid = world_start("--socket %s/s", folder);
    ck_assert_int_eq(stat(xasprintf("%s/s", folder), &status), 0);
    ck_assert_int_eq(status.st_mode & 0777, 0600);
    int second = launch("exec worldd --units w --state second 2>>log");
    WAIT_UNTIL(strstr(run("svcctl status").err, "2 worlds are running"));
    world_stop(pid);
    ck_assert_int_eq(number_in(ctl("status"), "pid"), second);
    must("svcctl shutdown");
    ck_assert_int_eq(reap(second), 0);
    ASSERT_FAILS(1, "no world is running", "svcctl status");
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(tests, a_wrong_frame_gets_an_error_and_harms_nothing, bad);
    tcase_add_test(tests, pipelined_requests_apply_in_order_and_share_saves);
    tcase_add_test(tests, a_client_that_never_reads_is_left_unread);
    tcase_add_test(tests, mutated_requests_never_bring_the_daemon_down);
    tcase_add_test(tests, stepping_ends_when_its_caller_goes);
    tcase_add_test(tests, the_socket_is_private_and_found_however_long_its_path);
}
