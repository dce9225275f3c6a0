#ifndef KTI_SHELL_H
#define KTI_SHELL_H

#include "inspect/front/session.h"

/* Read commands from the terminal until the user leaves. */
void kti_shell(struct kti_session *session);

#endif
