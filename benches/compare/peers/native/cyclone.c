// Cyclone DDS through its C API. It takes many samples at once, into buffers that it reuses.
//
//   Batching       writer batching, as `ddsperf pub` has it
//   Tuned          full-size datagrams and fragments, large socket buffers and a large window; batching in a flood
//   SharedMemory   iceoryx, whose daemon must be running

#include <dds/dds.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "messages.h"
#include "peer.h"

enum { TAKE_AT_ONCE = 256, READER_ROOM = 10000 };

static const char TUNED[] =
    "<General><MaxMessageSize>65500B</MaxMessageSize><MaxRexmitMessageSize>65500B</MaxRexmitMessageSize>"
    "<FragmentSize>65000B</FragmentSize></General>"
    "<Internal><SocketReceiveBufferSize max='4MB'/><SocketSendBufferSize max='4MB'/>"
    "<Watermarks><WhcHighInit>2MB</WhcHighInit><WhcHigh>2MB</WhcHigh><WhcAdaptive>false</WhcAdaptive></Watermarks>"
    "</Internal>";
static const char ICEORYX[] = "<SharedMemory><Enable>true</Enable><LogLevel>off</LogLevel></SharedMemory>";

typedef union {
  Probe probe;  // Keyed is laid out alike.
  JointState joints;
  Image image;
} Message;

static struct peer_job job;
static dds_entity_t participant, writer, reader;
static Message outgoing, incoming[TAKE_AT_ONCE];
static void *incoming_pointers[TAKE_AT_ONCE];
static peer_hear *hear;
static void *side;

static dds_return_t checked(dds_return_t result) {
  if (result < 0) {
    fprintf(stderr, "Cyclone DDS: %s\n", dds_strretcode(result));
    exit(1);
  }
  return result;
}

static void *filled(size_t bytes) { return memset(malloc(bytes), 0x25, bytes); }

static const dds_topic_descriptor_t *make_message(void) {
  const Header header = {.frame_id = "base_link"};
  const uint32_t length = (uint32_t)job.length;
  switch (job.shape) {
    case SHAPE_JOINT_STATE: {
      const dds_sequence_double values = {length, length, filled(length * sizeof(double)), false};
      char **names = malloc(length * sizeof(char *));
      for (size_t joint = 0; joint < length; joint++) names[joint] = "shoulder_joint";
      outgoing.joints = (JointState){header, {length, length, names, false}, values, values, values};
      return &JointState_desc;
    }
    case SHAPE_IMAGE:
      outgoing.image = (Image){.header = header, .encoding = "rgb8", .data = {length, length, filled(length), false}};
      return &Image_desc;
    default:
      outgoing.probe.bytes = (dds_sequence_octet){length, length, filled(length), false};
      return job.shape == SHAPE_KEYED ? &Keyed_desc : &Probe_desc;
  }
}

void peer_open(const struct peer_job *given) {
  job = *given;
  if (job.setup == SETUP_TUNED) checked(dds_create_domain(0, TUNED));
  if (job.setup == SETUP_SHARED_MEMORY) checked(dds_create_domain(0, ICEORYX));
  participant = checked(dds_create_participant(0, NULL, NULL));
  dds_write_set_batch(job.depth == 0 && (job.setup == SETUP_BATCHING || job.setup == SETUP_TUNED));

  dds_qos_t *qos = dds_create_qos();
  dds_qset_reliability(qos, job.best_effort ? DDS_RELIABILITY_BEST_EFFORT : DDS_RELIABILITY_RELIABLE, DDS_SECS(10));
  dds_qset_history(qos, job.depth ? DDS_HISTORY_KEEP_LAST : DDS_HISTORY_KEEP_ALL, (int32_t)job.depth);
  const dds_topic_descriptor_t *type = make_message();
  if (job.outbound) {
    const dds_entity_t topic = checked(dds_create_topic(participant, type, job.outbound, qos, NULL));
    writer = checked(dds_create_writer(participant, topic, qos, NULL));
  }
  if (job.inbound) {
    const dds_entity_t topic = checked(dds_create_topic(participant, type, job.inbound, qos, NULL));
    dds_qset_resource_limits(qos, READER_ROOM, DDS_LENGTH_UNLIMITED, DDS_LENGTH_UNLIMITED);
    reader = checked(dds_create_reader(participant, topic, qos, NULL));
  }
  dds_delete_qos(qos);
}

void peer_matched(size_t *readers, size_t *writers) {
  *readers = writer ? checked(dds_get_matched_subscriptions(writer, NULL, 0)) : 0;
  *writers = reader ? checked(dds_get_matched_publications(reader, NULL, 0)) : 0;
}

static bool has_header(void) { return job.shape == SHAPE_JOINT_STATE || job.shape == SHAPE_IMAGE; }

void peer_send(uint64_t number) {
  if (has_header()) {
    outgoing.image.header.sec = (int32_t)(number >> 32);
    outgoing.image.header.nanosec = (uint32_t)number;
  } else {
    outgoing.probe.number = number;
    outgoing.probe.id = (uint32_t)(number % job.keys);
  }
  // A write fails, instead of waiting, while iceoryx has no free chunk.
  dds_return_t result;
  while ((result = dds_write(writer, &outgoing)) < 0 && job.setup == SETUP_SHARED_MEMORY) sched_yield();
  checked(result);
}

static void take_all(void) {
  static dds_sample_info_t infos[TAKE_AT_ONCE];
  // Few buffers stay in the cache, where large messages or single ones need no more.
  const uint32_t most = job.depth ? (uint32_t)job.depth : job.length > 16384 ? 2 : TAKE_AT_ONCE;
  uint32_t count;
  do {
    count = checked(dds_take(reader, incoming_pointers, infos, most, most));
    for (uint32_t index = 0; index < count; index++) {
      const Message *message = &incoming[index];
      const Header *header = &message->image.header;
      if (infos[index].valid_data)
        hear(side, has_header() ? (uint64_t)header->sec << 32 | header->nanosec : message->probe.number);
    }
  } while (count == most);
}

static void on_data(dds_entity_t unused_reader, void *unused_argument) {
  static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&turn);
  take_all();
  pthread_mutex_unlock(&turn);
}

void peer_listen(peer_hear *given_hear, void *given_side) {
  hear = given_hear;
  side = given_side;
  for (size_t index = 0; index < TAKE_AT_ONCE; index++) incoming_pointers[index] = &incoming[index];
  if (job.listener) {
    dds_listener_t *listener = dds_create_listener(NULL);
    dds_lset_data_available(listener, on_data);
    checked(dds_set_listener(reader, listener));
    on_data(reader, NULL);
    for (;;) pause();
  }
  const dds_entity_t waitset = checked(dds_create_waitset(participant));
  checked(dds_set_status_mask(reader, DDS_DATA_AVAILABLE_STATUS));
  checked(dds_waitset_attach(waitset, reader, 0));
  for (;;) {
    take_all();
    checked(dds_waitset_wait(waitset, NULL, 0, DDS_INFINITY));
  }
}
