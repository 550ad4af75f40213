// What a peer in C or C++ gives the measuring loop. src/native.rs is the other side.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum peer_shape { SHAPE_PROBE, SHAPE_KEYED, SHAPE_JOINT_STATE, SHAPE_IMAGE };
enum peer_setup { SETUP_DEFAULT, SETUP_TUNED, SETUP_BATCHING, SETUP_SHARED_MEMORY };

struct peer_job {
  const char *outbound, *inbound;  // Either may be null.
  enum peer_shape shape;
  enum peer_setup setup;
  size_t length;  // Of a message's bytes, or its number of joints.
  size_t keys;
  size_t depth;  // Zero keeps all.
  bool best_effort, udp_only, listener;
};

typedef void peer_hear(void *side, uint64_t number);

void peer_open(const struct peer_job *job);
void peer_matched(size_t *readers, size_t *writers);
void peer_send(uint64_t number);
// Calls `hear` for each message, from one thread at a time, and never returns.
void peer_listen(peer_hear *hear, void *side);

#ifdef __cplusplus
}
#endif
