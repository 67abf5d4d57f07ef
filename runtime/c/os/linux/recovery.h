/* Under `instrcc run`, keeps the work of a process that ends without writing its profile, or shows that it is missing.
 *
 * A process that runs instrumented code creates a marker, an empty file beside its profile, and removes it once the
 * profile is complete. It also starts a recovery process, which shares its memory and outlives it. If the marker is
 * still there at the end, the recovery process writes the profile into it. */
#pragma once
#include "../../dump/snapshot.h"

INTERNAL bool has_recovery_process(void);
/* Call it before a fork. A recovery process is an orphan, so init or a subreaper would see it as its child. */
INTERNAL void detect_subreaper(void);

/* These need the process lock, and do nothing outside `instrcc run`. */

/* Creates the marker and the recovery process, unless they exist. Call the leader's copy. */
INTERNAL void start_recovery(void);
/* The recovery process runs the code of the leader, which is about to change. The marker stays. */
INTERNAL void stop_recovery_process(void);
/* For a process that is ending, and cannot write its profile. Returns whether the recovery process will write
 * `snapshot`, in which case `arena` must not be freed. */
INTERNAL bool defer_dump(const struct snapshot *snapshot, const char *termination, struct arena *arena);
/* The profile is complete. */
INTERNAL void cancel_recovery(void);
