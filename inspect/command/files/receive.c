#include <errno.h>
#include <fcntl.h>
#include <kt/abi/udp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "inspect/command/command.h"
#include "inspect/live/depot.h"
#include "inspect/live/socket.h"

#define USUAL_MAX_MIB 8192
#define USUAL_MAX_CORES 100
#define POLL_MS 250

struct receiver {
	struct kti_call *call;
	const char *folder;
	uint64_t wanted; /* how many more cores */
	struct kti_error *err;
};

static void tell(void *arg, const struct kti_arrival *arrival)
{
	struct receiver *receiver = arg;
	struct kti_call *call = receiver->call;
	struct kti_arena arena = { 0 };
	struct kti_value *row = kti_row(&arena);

	kti_put_text(row, "address", NULL);
	kti_put_text(row, "path",
		     *arrival->name
			     ? kti_arena_format(&arena, "%s/%s", receiver->folder, arrival->name)
			     : NULL);
	kti_put_text(row, "from", arrival->from);
	kti_put(row, "bytes", KTI_UNSIGNED, arrival->size);
	kti_put_text(row, "problem", arrival->problem);
	kti_fail(&receiver->err, kti_emit(call, row));
	kti_arena_free(&arena);
	fflush(call->screen->file);
	if (arrival->problem)
		kti_report_damage(call->report,
				  kti_error(KTI_ETRUNCATED, "not every core arrived whole"));
	receiver->wanted -= receiver->wanted > 0;
}

static void take_datagram(struct kti_depot *depot, int fd)
{
	uint8_t datagram[KT_UDP_PAYLOAD_MAX], answer[KT_PIECE_HEADER_SIZE];
	struct sockaddr_storage storage;
	struct sockaddr *sender = (struct sockaddr *)&storage;
	socklen_t size = sizeof(storage);
	char from[KTI_ADDRESS_SIZE];
	ssize_t len = recvfrom(fd, datagram, sizeof(datagram), 0, sender, &size);

	if (len > 0 && kti_name_address(sender, size, from) &&
	    kti_depot_take(depot, from, (struct kti_cursor){ .at = datagram, .left = (size_t)len },
			   kti_now_ms(), answer))
		sendto(fd, answer, sizeof(answer), 0, sender, size);
}

static struct kti_error *receive_at(struct receiver *receiver, struct kti_depot *depot,
				    const char *address)
{
	struct kti_call *call = receiver->call;
	struct kti_value *row = kti_row(&call->arena);
	const char *bound;
	int fd;

	KTI_TRY(kti_error_wrap(kti_listen_udp(address, &call->arena, &fd, &bound),
			       "cannot listen at %s", address));
	kti_put_text(row, "address", bound);
	for (const struct kti_column *column = call->columns + 1; column->key; column++)
		kti_put_text(row, column->key, NULL);
	receiver->err = kti_emit(call, row);
	fflush(call->screen->file);
	while (!receiver->err && !kti_interrupted && receiver->wanted) {
		if (poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, POLL_MS) > 0)
			take_datagram(depot, fd);
		kti_depot_expire(depot, kti_now_ms());
	}
	close(fd);
	kti_interrupted = false; /* That is the usual way to end it. */
	kti_depot_close(depot);
	return receiver->err;
}

static struct kti_error *run(struct kti_call *call)
{
	const char *address = kti_option_text(&call->args, "listen");
	uint64_t max_mib = kti_option_number(&call->args, "max-mib", USUAL_MAX_MIB);
	struct receiver receiver = { call,
				     .wanted = kti_option_number(&call->args, "n", UINT64_MAX) };

	if (call->word_count != 1)
		return kti_error(KTI_EUSAGE, "receive takes one folder");
	receiver.folder = *call->words;

	struct kti_depot depot = {
		.max_bytes = KTI_MIN(max_mib, UINT64_MAX >> 20) << 20,
		.max_cores = kti_option_number(&call->args, "max-cores", USUAL_MAX_CORES),
		.on_end = tell,
		.arg = &receiver,
	};

	if (access(receiver.folder, W_OK) ||
	    (depot.folder = open(receiver.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return kti_error(KTI_EFAILED, "cannot store cores in %s: %s", receiver.folder,
				 strerror(errno));

	struct kti_error *err = receive_at(
		&receiver, &depot,
		address ? address : kti_arena_format(&call->arena, ":%d", KT_UDP_DUMP_PORT));

	close(depot.folder);
	return err;
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	(void)is_first;
	if (kti_get(row, "address")->text) {
		kti_print(screen, KTI_PLAIN, "Receiving cores at %s",
			  kti_get(row, "address")->text);
	} else {
		kti_print(screen, KTI_PATH, "%s", kti_get_text(row, "path", "Nothing stored"));
		kti_print(screen, KTI_PLAIN, ": %" PRIu64 " bytes from %s",
			  kti_get(row, "bytes")->number, kti_get(row, "from")->text);
		if (kti_get(row, "problem")->text)
			kti_print(screen, KTI_ALARM, ", cut short: %s",
				  kti_get(row, "problem")->text);
	}
	kti_newline(screen);
}

const struct kti_command kti_receive_command = {
	.name = "receive",
	.usage = "FOLDER",
	.summary = "store the cores that libkt kernels send over UDP; it needs no target",
	.details =
		"Each becomes FOLDER/core-N.vmcore. The limits count those that are there already.\n"
		"Anyone who can reach the address can send one.\n",
	.group = KTI_GROUP_TOOLS,
	.options = KTI_OPTIONS(
		{ "listen", KTI_TAKES_TEXT("ADDRESS"),
		  .help = "HOST:PORT, or :PORT on loopback (:7469)" },
		{ "max-mib", KTI_TAKES_NUMBER("N"), .help = "the most MiB in the folder (8192)" },
		{ "max-cores", KTI_TAKES_NUMBER("N"),
		  .help = "the most cores in the folder (100)" },
		{ "n", KTI_TAKES_NUMBER("COUNT"),
		  .help = "end after this many, and not at Ctrl-C" }),
	.columns = KTI_COLUMNS({ "address", KTI_AS_TEXT }, { "path", KTI_AS_TEXT },
			       { "from", KTI_AS_TEXT }, { "bytes", KTI_AS_BYTES },
			       { "problem", KTI_AS_TEXT }),
	.lingers = true,
	.run = run,
	.show = show,
};
