/* The meaning of the log ring's members, which ktinspect finds by name. See docs/formats.md. */
#ifndef KT_ABI_LOG_H
#define KT_ABI_LOG_H

/* Each slot's stamp says which position of the endless log it holds. 0 is never used. */
#define KT_LOG_STAMP(position) (((position) + 1) << 1)
#define KT_LOG_STAMP_BUSY 1 /* added while a writer fills the slot */

#endif
