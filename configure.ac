AC_INIT([worldd], [0.1.0])
AC_CONFIG_SRCDIR([src/sdk/worldd.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#if __GNUC__ < 16 && __clang_major__ < 22
#error too old
#endif]])], [], [AC_MSG_ERROR([worldd needs GCC 16 or clang 22; name one with CC=])])
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_SED
AC_PROG_CPP
AC_SEARCH_LIBS([llround], [m])
: "${ARFLAGS=cr}"
AC_SUBST([ARFLAGS])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AC_DEFUN([MISSING], [AC_MSG_ERROR([$1 is missing; ./bootstrap deps installs all that worldd needs])])
PKG_CHECK_MODULES([UV], [libuv >= 1.40], [], [MISSING([libuv])])
PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.35], [], [MISSING([SQLite])])
PKG_CHECK_MODULES([DW], [libdw], [], [MISSING([libdw])])
PKG_CHECK_MODULES([XXHASH], [libxxhash >= 0.8], [], [MISSING([xxHash])])
AC_CHECK_LIB([xxhash], [XXH3_64bits_withSeed_dispatch],
             [AC_CHECK_HEADER([xxh_x86dispatch.h],
                              [AC_DEFINE([HAVE_XXH_DISPATCH], [1], [xxHash picks its vectors.])])])
PKG_CHECK_MODULES([STB], [stb], [], [MISSING([stb])])
# The name changed in version 6.
PKG_CHECK_MODULES([MSGPACK], [msgpack-c], [],
                  [PKG_CHECK_MODULES([MSGPACK], [msgpack], [], [MISSING([msgpack-c])])])
PKG_CHECK_MODULES([JANSSON], [jansson], [], [MISSING([Jansson])])
PKG_CHECK_MODULES([LUA], [luajit >= 2.1], [], [MISSING([LuaJIT])])
PKG_CHECK_MODULES([LWS], [libwebsockets >= 4.1], [], [MISSING([libwebsockets])])
PKG_CHECK_MODULES([MD], [libmd], [], [MISSING([libmd])])
AC_ARG_WITH([nats], [AS_HELP_STRING([--without-nats], [leave out the bridge between worlds])])
AS_IF([test "$with_nats" != no],
      [PKG_CHECK_MODULES([NATS], [libnats >= 3.4], [with_nats=yes],
                         [AS_IF([test "$with_nats" = yes], [MISSING([libnats])])])])
AM_CONDITIONAL([HAVE_NATS], [test "$with_nats" = yes])
AC_CHECK_LIB([csv], [csv_parse], [AC_SUBST([CSV_LIBS], [-lcsv])], [MISSING([libcsv])])
PKG_CHECK_MODULES([CHECK], [check >= 0.15 jansson], [], [MISSING([Check])])
AC_CHECK_PROG([SCDOC], [scdoc], [scdoc])
AS_IF([test -z "$SCDOC"], [MISSING([scdoc])])
# Their macros are not ours to lint.
STB_CFLAGS=$(echo "$STB_CFLAGS" | $SED 's/-I/-isystem /g')
LUA_CFLAGS=$(echo "$LUA_CFLAGS" | $SED 's/-I/-isystem /g')

# Bitmaps are counted everywhere, and every x86-64 since 2008 has the instruction.
AC_CHECK_DECL([__x86_64__], [AC_SUBST([CPU_CFLAGS], [-mpopcnt])])

# Without this, GCC zeroes only the first member of a union that an initialiser leaves out.
AC_CHECK_DECL([__clang__], [], [AC_SUBST([ZERO_CFLAGS], [-fzero-init-padding-bits=all])])

# Calls on single entities and events cross several files, and gain much from being inlined.
given_cflags=$CFLAGS
CFLAGS="$CFLAGS -Werror -flto=auto -ffat-lto-objects"
AC_LINK_IFELSE([AC_LANG_PROGRAM()], [AC_SUBST([LTO_CFLAGS], ["-flto=auto -ffat-lto-objects"])])
CFLAGS=$given_cflags

AC_ARG_WITH([systemdunitdir],
            [AS_HELP_STRING([--with-systemdunitdir=DIR], [where systemd's unit for worldd goes])],
            [], [with_systemdunitdir='${prefix}/lib/systemd/system'])
AC_SUBST([systemdunitdir], [$with_systemdunitdir])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_ARG_ENABLE([sanitize],
              [AS_HELP_STRING([--enable-sanitize@<:@=LIST@:>@],
                              [build with sanitizers (default: address,undefined)])])
AS_CASE([$enable_sanitize], [yes], [enable_sanitize=address,undefined], [no], [enable_sanitize=])
AS_IF([test -n "$enable_sanitize"],
      [SANITIZE="-fsanitize=$enable_sanitize -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AS_IF([test -n "$enable_sanitize"], [LTO_CFLAGS=])
AC_SUBST([SANITIZE])

# What modules are built with. The rest make loops vectorise without changing their results.
AC_SUBST([MODULE_CFLAGS], ["-std=gnu23 -fPIC -fno-plt -fvisibility=hidden -O3 -funroll-loops -ffp-contract=off -fno-trapping-math -fno-math-errno"])

AC_CONFIG_FILES([Makefile worldd.pc:src/sdk/worldd.pc.in])
AC_OUTPUT
