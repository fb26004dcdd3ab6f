/* How to reach the broker: addresses, credentials and TLS. */
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "bridge/bridge.h"

enum { CONNECT_MSEC = 2000, PING_MSEC = 5000, PINGS_MISSED = 3 };

static void require(natsStatus status, const char *setting)
{
    const char *detail = nats_GetLastError(nullptr);
    if (status != NATS_OK)
        program_refuse("%s: %s", setting, detail ? detail : natsStatus_GetText(status));
}

static const char *readable(const char *setting, const char *path)
{
    if (access(path, R_OK) < 0)
        program_refuse("%s: %s: %s", setting, path, strerror(errno));
    return path;
}

static char *read_secret(const char *setting, const char *path)
{
    SCOPED(memory) char *text = nullptr;
    struct error err;
    size_t size;
    if (file_read(path, 64 * KIB, &text, &size, &err) < 0)
        program_refuse("%s: %s", setting, err.message);
    const char *unmarked = text_after(text, "\xef\xbb\xbf");
    return xstrdup(text_trim(unmarked ? (char *)unmarked : text));
}

static void set_credentials(natsOptions *options, const struct settings *s)
{
    if (!s->user != !s->password_file)
        program_refuse("User and PasswordFile go together");
    SCOPED(memory)
    char *password = s->user ? read_secret("PasswordFile", s->password_file) : nullptr;
    SCOPED(memory) char *token = s->token_file ? read_secret("TokenFile", s->token_file) : nullptr;
    if (password)
        require(natsOptions_SetUserInfo(options, s->user, password), "User");
    if (token)
        require(natsOptions_SetToken(options, token), "TokenFile");
    if (s->credentials)
        require(natsOptions_SetUserCredentialsFromFiles(
                    options, readable("Credentials", s->credentials), nullptr),
                "Credentials");
}

static void set_tls(natsOptions *options, const struct settings *s, bool asked)
{
    if (!s->certificate != !s->key)
        program_refuse("Certificate and Key go together");
    if (asked || s->authority || s->key)
        require(natsOptions_SetSecure(options, true), "Url");
    if (s->authority)
        require(natsOptions_LoadCATrustedCertificates(options, readable("Authority", s->authority)),
                "Authority");
    if (s->key)
        require(natsOptions_LoadCertificatesChain(options, readable("Certificate", s->certificate),
                                                  readable("Key", s->key)),
                "Certificate and Key");
}

natsOptions *options_from(const struct settings *s)
{
    SCOPED(strings) char **urls = program_list("Url", s->url);
    natsOptions *options = nullptr;
    bool secure = false;
    EACH (url, urls) {
        secure |= text_after(*url, "tls://") != nullptr;
        if (strstr(*url, "://") && !text_after(*url, "tls://") && !text_after(*url, "nats://"))
            program_refuse("Url: an address is like nats://10.0.0.1:4222 or tls://example.org");
    }
    require(natsOptions_Create(&options), "Url");
    require(natsOptions_SetServers(options, (const char **)urls, (int)arrlen(urls)), "Url");
    natsOptions_SetAllowReconnect(options, false);
    natsOptions_SetNoEcho(options, true);
    natsOptions_SetSendAsap(options, true);
    natsOptions_SetTimeout(options, CONNECT_MSEC);
    natsOptions_SetPingInterval(options, PING_MSEC);
    natsOptions_SetMaxPingsOut(options, PINGS_MISSED);
    natsOptions_SetWriteDeadline(options, (int64_t)PING_MSEC * PINGS_MISSED);
    set_credentials(options, s);
    set_tls(options, s, secure);
    return options;
}

char *options_shown_url(const struct settings *s)
{
    SCOPED(strings) char **urls = program_list("Url", s->url);
    EACH (url, urls) {
        char *at = strrchr(*url, '@'), *scheme = strstr(*url, "://");
        if (at)
            memmove(scheme && scheme < at ? scheme + 3 : *url, at + 1, strlen(at + 1) + 1);
    }
    return text_join(urls, " ");
}
