/* The file into which dwz moves the DWARF that several images share. */
#ifndef KTI_SUPPLEMENT_H
#define KTI_SUPPLEMENT_H

#include "inspect/debug/image/image.h"

/* Open the file that the image's .gnu_debugaltlink names. *supplement is NULL if it
 * names none. Fails if no file with the right id is found. */
KTI_CHECKED struct kti_error *kti_supplement_open(struct kti_image *image,
						  struct kti_image **supplement);

#endif
