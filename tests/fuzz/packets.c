/* Each input goes down the line as it is, and then each of its lines as a packet with a right sum.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/toy.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size);

static void ask(const char *request, size_t len)
{
	unsigned sum = 0;
	char tail[4];

	for (size_t i = 0; i < len; i++)
		sum += (uint8_t)request[i];
	snprintf(tail, sizeof(tail), "#%02x", sum % 256);
	toy_feed("$", 1);
	toy_feed(request, len);
	toy_feed(tail, 3);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
	toy_start();
	toy_feed(data, size);
	for (const char *end; (end = memchr(data, '\n', size));
	     size -= (size_t)(end + 1 - data), data = end + 1)
		ask(data, (size_t)(end - data));

	/* Whatever came before, the next client is served. */
	toy_feed("++", 2);
	ask("qSupported", strlen("qSupported"));
	if (!strstr(toy.sent, "PacketSize"))
		abort();
	return 0;
}
