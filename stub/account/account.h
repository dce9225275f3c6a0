/* Accounts, for a stackshot. */
#ifndef KT_STUB_ACCOUNT_H
#define KT_STUB_ACCOUNT_H

#include <kt/account.h>

/* Add up the account's own tracks, and its time on a CPU up to `now`, waiting for nothing. Returns
 * a bit for each metric that is measured. It is weak, so that calling it links in no accounting:
 * whoever has an account has this too. */
__attribute__((weak)) unsigned kt_account_peek(const struct kt_account *account, uint64_t now,
					       struct kt_usage *usage);

#endif
