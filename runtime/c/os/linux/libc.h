/* What the runtime uses of the C library, of sanitizers and of libseccomp. A program may have none, or an old one, so
 * every reference is weak. */
#pragma once
#include "../../base/prelude.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>

extern char **environ;
extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);
extern int on_exit(void (*)(int, void *), void *);
extern int at_quick_exit(void (*)(void));
extern int __cxa_at_quick_exit(void (*)(void), void *);
extern void *__dso_handle, *__libc_stack_end;
extern void __tsan_init(void);
extern int __interceptor_sigaction(int, const struct sigaction *, struct sigaction *);
extern int seccomp_export_bpf(const void *, int);
#pragma weak seccomp_export_bpf
#pragma weak __libc_stack_end
#pragma weak __tsan_init
#pragma weak __interceptor_sigaction
#pragma weak at_quick_exit
#pragma weak __cxa_at_quick_exit
#pragma weak environ
#pragma weak __register_atfork
#pragma weak on_exit
#pragma weak __dso_handle
#pragma weak __errno_location
#pragma weak dl_iterate_phdr
#pragma weak getauxval
#pragma weak pthread_atfork
#pragma weak pthread_key_create
#pragma weak pthread_key_delete
#pragma weak pthread_setspecific

/* The runtime calls these through pointers in its data. If one had an entry in the GOT, the linker would shorten the
 * program's PLT entry for it, and so move the code of --counters=none away from its addresses in the plain build. */
#define IMPORT(name) STATIC_DATA __attribute__((unused)) __typeof__(&(name)) volatile imported_##name = (name)
IMPORT(__errno_location);
IMPORT(__register_atfork);
IMPORT(dl_iterate_phdr);
IMPORT(getauxval);
IMPORT(on_exit);
IMPORT(pthread_key_create);
IMPORT(pthread_key_delete);
IMPORT(pthread_setspecific);
#define __errno_location imported___errno_location
#define __register_atfork imported___register_atfork
#define dl_iterate_phdr imported_dl_iterate_phdr
#define getauxval imported_getauxval
#define on_exit imported_on_exit
#define pthread_key_create imported_pthread_key_create
#define pthread_key_delete imported_pthread_key_delete
#define pthread_setspecific imported_pthread_setspecific
