/* The words of a line in the log's ring. See docs/formats.md. */
#ifndef KT_ABI_LOG_H
#define KT_ABI_LOG_H

enum kt_log_word {
	KT_LOG_TIME,
	KT_LOG_ABOUT, /* the CPU << 32 | the text's length << 8 | the level */
	KT_LOG_SITE,  /* if it is 0 the text follows, and otherwise the packed arguments */
	KT_LOG_HEADER_WORDS,
};

#endif
