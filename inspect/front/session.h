/* Runs commands on one target, and tells the user how they went. */
#ifndef KTI_SESSION_H
#define KTI_SESSION_H

#include "inspect/command/focus.h"

struct kti_session {
	struct kti_target *target;
	struct kti_report report;
	struct kti_search_options images;
	struct kti_focus focus;
	bool json;
	bool names_commands; /* each JSON row says which command it is from */
	bool no_pager;
	bool holds_kernel; /* it stays stopped between commands, so that they see one moment */
	bool has_let_go;   /* a held kernel has run anyway since the last command */
	bool is_over;      /* there is no point in another command */
};

/* Run one command from the command line. A single word may hold a whole script. */
enum kti_status kti_session_run(struct kti_session *session, const char **words, size_t count);

/* Commands are separated by ';', and go on after one fails. The status is KTI_WHOLE if all were,
 * KTI_NO_ANSWER if none answered, and otherwise KTI_PARTIAL. */
enum kti_status kti_session_run_script(struct kti_session *session, const char *script);
/* As kti_session_run_script, with a running kernel stopped throughout. */
enum kti_status kti_session_run_at_once(struct kti_session *session, const char *script);

/* Print the report on standard error, and clear it. */
void kti_session_tell(struct kti_session *session);

#endif
