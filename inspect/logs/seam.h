/* Tells from their words alone whether two lines of a report are one line that was wrapped. */
#ifndef KTI_SEAM_H
#define KTI_SEAM_H

enum kti_seam {
	KTI_SEAM_UNKNOWN,
	KTI_SEAM_BROKEN, /* no kernel ends a line there */
	KTI_SEAM_LABEL,  /* the second begins with a word that may or may not start a line */
	KTI_SEAM_NEW,    /* the second is a line of its own */
};

/* Neither text has spaces at its ends. The first may have a prefix. */
enum kti_seam kti_seam_between(const char *first, const char *second);

#endif
