// Fast DDS through its C++ API, with Fast CDR called as generated code calls it. It takes into one reused sample.
//
//   Tuned          large socket buffers, a shared-memory segment that fits the messages, quick repairs, and in a flood
//                  a window that the receiver can hold
//   Batching       that, with asynchronous publishing, which packs samples into datagrams
//   SharedMemory   that, with a bounded type, which turns data sharing on

#include <fastcdr/Cdr.h>
#include <unistd.h>

#include <algorithm>
#include <fastcdr/CdrSizeCalculator.hpp>
#include <fastdds/dds/core/condition/WaitSet.hpp>
#include <fastdds/dds/domain/DomainParticipant.hpp>
#include <fastdds/dds/domain/DomainParticipantFactory.hpp>
#include <fastdds/dds/publisher/DataWriter.hpp>
#include <fastdds/dds/publisher/Publisher.hpp>
#include <fastdds/dds/subscriber/DataReader.hpp>
#include <fastdds/dds/subscriber/DataReaderListener.hpp>
#include <fastdds/dds/subscriber/SampleInfo.hpp>
#include <fastdds/dds/subscriber/Subscriber.hpp>
#include <fastdds/rtps/transport/UDPv4TransportDescriptor.hpp>
#include <fastdds/rtps/transport/shared_mem/SharedMemTransportDescriptor.hpp>
#include <mutex>

#include "peer.h"

namespace {

using namespace eprosima::fastdds::dds;
namespace cdr = eprosima::fastcdr;
namespace rtps = eprosima::fastdds::rtps;

constexpr size_t SOCKET_BUFFER = 4 << 20;
constexpr size_t ENCAPSULATION = 4;

peer_job job;

// The members of every shape. `visit` picks those of the job's, in the order of messages.idl.
struct Message {
  uint64_t number = 0;
  uint32_t id = 0, sec = 0, nanosec = 0, height = 0, width = 0, step = 0;
  uint8_t is_bigendian = 0;
  std::string frame_id = "base_link", encoding = "rgb8";
  std::vector<std::string> name;
  std::vector<double> position, velocity, effort;
  std::vector<uint8_t> bytes;
};

template <class M, class Visitor>
void visit(M& m, Visitor each) {
  auto all = [&](auto&... members) { (each(members), ...); };
  switch (job.shape) {
    case SHAPE_JOINT_STATE:
      return all(m.sec, m.nanosec, m.frame_id, m.name, m.position, m.velocity, m.effort);
    case SHAPE_IMAGE:
      return all(m.sec, m.nanosec, m.frame_id, m.height, m.width, m.encoding, m.is_bigendian, m.step, m.bytes);
    default:
      return all(m.number, m.id, m.bytes);
  }
}

Message outgoing, incoming;

struct Type : TopicDataType {
  Type() {
    set_name("Message");
    is_compute_key_provided = job.shape == SHAPE_KEYED;
    max_serialized_type_size = is_bounded() ? calculate_serialized_size(&outgoing, XCDR_DATA_REPRESENTATION) : 512;
  }

  bool serialize(const void* const data, rtps::SerializedPayload_t& payload, DataRepresentationId_t) override {
    cdr::FastBuffer buffer(reinterpret_cast<char*>(payload.data), payload.max_size);
    cdr::Cdr stream(buffer, cdr::Cdr::DEFAULT_ENDIAN, cdr::CdrVersion::XCDRv1);
    stream.set_encoding_flag(cdr::EncodingAlgorithmFlag::PLAIN_CDR);
    stream.serialize_encapsulation();
    visit(*static_cast<const Message*>(data), [&](auto& member) { stream << member; });
    payload.encapsulation = stream.endianness() == cdr::Cdr::BIG_ENDIANNESS ? CDR_BE : CDR_LE;
    payload.length = stream.get_serialized_data_length();
    return true;
  }

  bool deserialize(rtps::SerializedPayload_t& payload, void* data) override {
    cdr::FastBuffer buffer(reinterpret_cast<char*>(payload.data), payload.length);
    cdr::Cdr stream(buffer);
    stream.read_encapsulation();
    visit(*static_cast<Message*>(data), [&](auto& member) { stream >> member; });
    return true;
  }

  uint32_t calculate_serialized_size(const void* const data, DataRepresentationId_t) override {
    cdr::CdrSizeCalculator calculator(cdr::CdrVersion::XCDRv1);
    size_t size = ENCAPSULATION, alignment = 0;
    visit(*static_cast<const Message*>(data),
          [&](auto& member) { size += calculator.calculate_serialized_size(member, alignment); });
    return size;
  }

  bool compute_key(rtps::SerializedPayload_t& payload, rtps::InstanceHandle_t& handle, bool md5) override {
    Message message;
    return deserialize(payload, &message) && compute_key(&message, handle, md5);
  }

  bool compute_key(const void* const data, rtps::InstanceHandle_t& handle, bool) override {
    const uint32_t id = static_cast<const Message*>(data)->id;
    for (size_t at = 0; at < 16; at++) handle.value[at] = at < 4 ? id >> (24 - 8 * at) : 0;
    return true;
  }

  void* create_data() override { return new Message; }
  void delete_data(void* data) override { delete static_cast<Message*>(data); }
  bool is_bounded() const override { return job.setup == SETUP_SHARED_MEMORY; }
};

template <class Entity>
Entity* checked(Entity* entity) {
  if (!entity) throw std::runtime_error("Fast DDS refused to make an entity");
  return entity;
}

DomainParticipantQos participant_qos() {
  DomainParticipantQos qos;
  if (job.setup == SETUP_DEFAULT && !job.udp_only) return qos;
  auto udp = std::make_shared<rtps::UDPv4TransportDescriptor>();
  qos.transport().use_builtin_transports = false;
  if (job.setup != SETUP_DEFAULT) udp->sendBufferSize = udp->receiveBufferSize = SOCKET_BUFFER;
  if (!job.udp_only) {
    auto shared = std::make_shared<rtps::SharedMemTransportDescriptor>();
    shared->segment_size(SOCKET_BUFFER + 4 * job.length);
    shared->port_queue_capacity(4096);
    qos.transport().user_transports.push_back(shared);
  }
  qos.transport().user_transports.push_back(udp);
  return qos;
}

template <class Qos>
Qos endpoint_qos() {
  Qos qos;
  qos.reliability().kind = job.best_effort ? BEST_EFFORT_RELIABILITY_QOS : RELIABLE_RELIABILITY_QOS;
  qos.reliability().max_blocking_time = {10, 0};
  qos.durability().kind = VOLATILE_DURABILITY_QOS;
  qos.history().kind = job.depth ? KEEP_LAST_HISTORY_QOS : KEEP_ALL_HISTORY_QOS;
  auto& limits = qos.resource_limits();
  if (job.depth) qos.history().depth = job.depth;
  if (job.setup != SETUP_DEFAULT) {
    const size_t window = std::clamp<size_t>(SOCKET_BUFFER / 2 / (job.length + 1), 2, 1000);
    qos.history().depth = std::min<size_t>(qos.history().depth, window);
    limits.max_instances = 1;
    limits.max_samples = limits.max_samples_per_instance = job.depth ? qos.history().depth : window;
    limits.allocated_samples = limits.max_samples;
  }
  if (job.shape == SHAPE_KEYED) {
    limits.max_instances = job.keys;
    limits.max_samples_per_instance = std::max<int32_t>(job.depth, limits.max_samples / job.keys);
    limits.max_samples = limits.max_instances * limits.max_samples_per_instance;
  }
  return qos;
}

DataWriterQos writer_qos() {
  auto qos = endpoint_qos<DataWriterQos>();
  if (job.setup != SETUP_DEFAULT) {
    auto& times = qos.reliable_writer_qos().times;
    times.heartbeat_period = {0, job.depth ? 20'000'000u : 1'000'000u};
    times.nack_response_delay = {0, 0};
  }
  if (job.setup == SETUP_BATCHING) qos.publish_mode().kind = ASYNCHRONOUS_PUBLISH_MODE;
  return qos;
}

DataReaderQos reader_qos() {
  auto qos = endpoint_qos<DataReaderQos>();
  if (job.setup != SETUP_DEFAULT) qos.reliable_reader_qos().times.heartbeat_response_delay = {0, 0};
  return qos;
}

bool has_header() { return job.shape == SHAPE_JOINT_STATE || job.shape == SHAPE_IMAGE; }

struct Taker : DataReaderListener {
  peer_hear* hear;
  void* side;
  std::mutex turn;

  void take_all(DataReader* reader) {
    SampleInfo info;
    while (reader->take_next_sample(&incoming, &info) == RETCODE_OK) {
      if (info.valid_data) hear(side, has_header() ? uint64_t{incoming.sec} << 32 | incoming.nanosec : incoming.number);
    }
  }

  void on_data_available(DataReader* reader) override {
    std::lock_guard<std::mutex> lock(turn);
    take_all(reader);
  }
};

DataWriter* writer;
DataReader* reader;

}  // namespace

void peer_open(const peer_job* given) {
  job = *given;
  if (job.shape == SHAPE_JOINT_STATE) {
    outgoing.name.assign(job.length, "shoulder_joint");
    outgoing.position = outgoing.velocity = outgoing.effort = std::vector<double>(job.length, 0.5);
  } else {
    outgoing.bytes.assign(job.length, 0x25);
  }
  auto* participant = checked(DomainParticipantFactory::get_instance()->create_participant(0, participant_qos()));
  TypeSupport(new Type).register_type(participant);
  auto topic = [&](const char* name) { return checked(participant->create_topic(name, "Message", TOPIC_QOS_DEFAULT)); };
  if (job.outbound) {
    auto* publisher = checked(participant->create_publisher(PUBLISHER_QOS_DEFAULT));
    writer = checked(publisher->create_datawriter(topic(job.outbound), writer_qos()));
  }
  if (job.inbound) {
    auto* subscriber = checked(participant->create_subscriber(SUBSCRIBER_QOS_DEFAULT));
    reader = checked(subscriber->create_datareader(topic(job.inbound), reader_qos()));
  }
}

void peer_matched(size_t* readers, size_t* writers) {
  PublicationMatchedStatus of_writer;
  SubscriptionMatchedStatus of_reader;
  if (writer) writer->get_publication_matched_status(of_writer);
  if (reader) reader->get_subscription_matched_status(of_reader);
  *readers = of_writer.current_count;
  *writers = of_reader.current_count;
}

void peer_send(uint64_t number) {
  outgoing.number = number;
  outgoing.id = number % job.keys;
  outgoing.sec = number >> 32;
  outgoing.nanosec = number;
  // A write fails, instead of waiting, while data sharing has no free buffer.
  while (writer->write(&outgoing) != RETCODE_OK) sched_yield();
}

void peer_listen(peer_hear* hear, void* side) {
  Taker taker;
  taker.hear = hear;
  taker.side = side;
  if (job.listener) {
    reader->set_listener(&taker, StatusMask::data_available());
    taker.on_data_available(reader);
    for (;;) pause();
  }
  WaitSet waitset;
  ConditionSeq ready;
  reader->get_statuscondition().set_enabled_statuses(StatusMask::data_available());
  waitset.attach_condition(reader->get_statuscondition());
  for (;;) {
    taker.take_all(reader);
    waitset.wait(ready, c_TimeInfinite);
  }
}
