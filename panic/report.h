#ifndef KT_PANIC_REPORT_H
#define KT_PANIC_REPORT_H

/* Print the record's facts for people: the log's tail, then each CPU. The world must be stopped. */
void kt_console_report(void);

#endif
