#ifndef KT_PANIC_LOG_TAIL_H
#define KT_PANIC_LOG_TAIL_H

/* Add as many of the log's last lines as the struct kt_encoder has room for. */
void kt_encode_log_tail(void *arg);

#endif
