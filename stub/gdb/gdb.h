/* What the stub's files share. */
#ifndef KT_STUB_GDB_H
#define KT_STUB_GDB_H

#include <kt/gdb.h>
#include <stdatomic.h>

#include "remote/request.h"
#include "stub/stop/stop.h"

/* The places in server.parts. */
enum kt_gdb_part {
	KT_GDB_LEASE,
	KT_GDB_CONDITIONS,
	KT_GDB_HARDWARE,
	KT_GDB_MONITOR,
	KT_GDB_SERVICES,
	KT_GDB_EXTRAS,
};

struct kt_gdb_hardware {
	void (*arm_cpu)(bool on);
	void (*reset)(void);
	/* In KT_TRAP_DEBUG: false if it was no point of gdb's. If it was one that gdb has removed
	 * since, there is no reason. */
	bool (*hit)(const struct kt_regs *regs, const struct kt_arch_step *step,
		    struct kt_remote_stop *stop);
	bool (*is_set)(const struct kt_remote_stop *stop);
};

struct kt_gdb_lease {
	/* In a stop, for each round of silence from 1 on. If true, the client has been reset. */
	bool (*has_run_out)(unsigned round);
	void (*end)(void);
};

struct kt_gdb {
	struct kt_remote server;
	bool dead, line_is_reliable;
	atomic_uint line_is_busy; /* while the world runs */

	/* Each optional part sets its own, so that the others can be linked alone. */
	const struct kt_gdb_hardware *hardware;
	const struct kt_gdb_lease *lease; /* NULL unless the client asked for one */
	void (*record_stop)(uint64_t began_ns, uint64_t ended_ns);
	bool (*condition_holds)(const struct kt_regs *regs);
	/* Sees each byte between packets, and returns whether it asks for the prompt. */
	bool (*asks_for_prompt)(uint8_t byte, bool is_stopped);
	enum kt_remote_outcome (*prompt)(void);
	bool prompt_waits;
	bool (*share)(uint8_t byte);   /* stands in for kt_remote_feed while the world runs */
	enum kt_remote_outcome forced; /* by a monitor command */
};

extern struct kt_gdb kt_gdb;

/* ---- gdb.c */

/* Read the line, and stop the world if the client wants that. The caller has entered. */
void kt_gdb_listen(void);

/* ---- target.c: the stopped kernel, as the protocol server sees it */

extern const struct kt_remote_ops kt_gdb_target;

/* Call at the start of each stop. Returns the id of the thread on this CPU. */
uint64_t kt_gdb_target_stopped(void);

/* ---- hardware.c, condition.c, services.c, lease.c and stops.c */

void kt_gdb_add_hardware(void);
void kt_gdb_add_conditions(void);
void kt_gdb_add_services(void);
void kt_gdb_add_lease(void);
void kt_gdb_add_stops(void);

#endif
