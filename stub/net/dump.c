/* A host as the dump device. The core's own order puts the most important pages first, and its
 * count is rewritten only after the host has what it counts, so whatever has arrived opens. */
#include "stub/net/ip.h"
#include "stub/stop/timeout.h"

#define WINDOW 32 /* pieces in a round */
#define USUAL_PATIENCE_S 20
#define BRIEF_PATIENCE_NS (2 * KT_SECOND) /* where no data is at stake */
#define LEAST_WAIT_US 2000
#define LONGEST_WAIT_US 500000
#define POLL_NS 50

struct round {
	struct kt_piece first;
	const uint8_t *data;
	size_t len;
	uint32_t missing; /* a bit for each piece */
	int error;
};

static uint16_t port_of(const struct kt_udp *udp)
{
	return udp->dump_port ? udp->dump_port : KT_UDP_DUMP_PORT;
}

/* Returns whether one was news. */
static bool take_answers(struct kt_udp *udp, struct round *round)
{
	uint32_t before = round->missing;
	struct kt_datagram datagram;
	struct kt_piece answer;

	for (int i = 0; i < WINDOW && kt_ip_receive(udp, KT_UDP_DUMP_PORT, &datagram); i++) {
		if (datagram.from_port != port_of(udp) ||
		    !kt_piece_load(datagram.bytes, datagram.len, &answer) ||
		    answer.id != round->first.id || answer.round != round->first.round ||
		    answer.number >= WINDOW || answer.kind < KT_PIECE_STORED)
			continue;
		round->missing &= ~(1U << answer.number);
		if (answer.kind != KT_PIECE_STORED) {
			round->error = answer.kind == KT_PIECE_FULL ? KT_EFULL : KT_EIO;
			round->missing = 0;
		}
	}
	return round->missing != before;
}

static void send_missing(struct kt_udp *udp, struct round *round)
{
	for (uint16_t number = 0; number < WINDOW; number++) {
		struct kt_piece piece = round->first;
		size_t at = (size_t)number * KT_PIECE_SIZE;
		uint8_t header[KT_PIECE_HEADER_SIZE];

		if (!(round->missing >> number & 1))
			continue;
		piece.number = number;
		piece.offset += at;
		kt_piece_store(header, &piece);
		if (!kt_ip_send(udp, KT_UDP_DUMP_PORT, port_of(udp), header, sizeof(header),
				round->data + at,
				round->len - at < KT_PIECE_SIZE ? round->len - at : KT_PIECE_SIZE))
			return;
		take_answers(udp, round); /* An interface has few buffers. */
	}
}

/* Send what is missing, and listen until answers stop coming. Returns whether any came. The wait
 * settles a little above the round trip: it doubles after silence, and shrinks after an answer. */
static bool try_round(struct kt_udp *udp, struct round *round)
{
	uint32_t before = round->missing, wait_us = udp->dump_wait_us;

	wait_us = wait_us < LEAST_WAIT_US     ? LEAST_WAIT_US
		  : wait_us > LONGEST_WAIT_US ? LONGEST_WAIT_US
					      : wait_us;

	const struct kt_deadline wait = { .limit_ns = wait_us * 1000ULL, .poll_ns = POLL_NS };

	send_missing(udp, round);
	for (struct kt_deadline silence = wait; round->missing && !kt_timed_out(&silence);
	     kt_arch_relax())
		if (take_answers(udp, round))
			silence = wait;
	udp->dump_wait_us = wait_us;
	return round->missing != before;
}

/* Returns KT_ENODEV if the host is silent for that long. */
static int run_round(struct kt_udp *udp, enum kt_piece_kind kind, uint64_t offset, const void *data,
		     size_t len, uint64_t patience_ns)
{
	size_t count = len ? (len + KT_PIECE_SIZE - 1) / KT_PIECE_SIZE : 1;
	struct round round = { .first = { udp->dump_id, udp->dump_round, kind, 0, offset },
			       .data = data,
			       .len = len,
			       .missing = UINT32_MAX >> (WINDOW - count) };

	for (uint64_t silent_ns = 0; round.missing;) {
		if (silent_ns >= patience_ns)
			return KT_ENODEV;
		if (try_round(udp, &round)) {
			silent_ns = 0;
			udp->dump_wait_us -= udp->dump_wait_us / 4;
		} else {
			silent_ns += udp->dump_wait_us * 1000ULL;
			udp->dump_wait_us *= 2;
		}
	}
	return round.error;
}

int kt_udp_dump_write(struct kt_udp *udp, uint64_t offset, const void *data, size_t len)
{
	const size_t most = (size_t)WINDOW * KT_PIECE_SIZE;
	uint64_t patience_ns =
		(udp->dump_patience_s ? udp->dump_patience_s : USUAL_PATIENCE_S) * KT_SECOND;

	if (!udp->is_on)
		return KT_ENODEV;
	if (!len)
		return run_round(udp, KT_PIECE_PROBE, 0, "", 0, BRIEF_PATIENCE_NS);
	/* The start of a core holds the record, with the time of its panic. */
	if (!udp->dump_round)
		udp->dump_id = kt_crc32(udp->dump_id + 1, data, len < most ? len : most);
	for (size_t done = 0; done < len && !udp->dump_error; done += most) {
		udp->dump_round++;

		int error = run_round(udp, KT_PIECE_DATA, offset + done, (const char *)data + done,
				      len - done < most ? len - done : most, patience_ns);

		if (error == KT_EFULL)
			return error;
		/* The writer tries again, and each try would wait as long. */
		udp->dump_error = error && udp->dump_round > 1 ? KT_EIO : error;
	}
	return udp->dump_error;
}

void kt_udp_dump_end(struct kt_udp *udp, bool is_whole)
{
	if (udp->dump_round++ && !udp->dump_error)
		run_round(udp, is_whole ? KT_PIECE_WHOLE : KT_PIECE_CUT, 0, "", 0,
			  BRIEF_PATIENCE_NS);
	udp->dump_round = 0;
	udp->dump_error = 0;
}
