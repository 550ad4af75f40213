//! The parameter ids of discovery data (RTPS 2.5, 9.6.2.2.2; XTypes 1.3, 7.6.3.1).

pub(super) const PARTICIPANT_LEASE: u16 = 0x0002;
pub(super) const TIME_BASED_FILTER: u16 = 0x0004;
pub(super) const TOPIC_NAME: u16 = 0x0005;
pub(super) const OWNERSHIP_STRENGTH: u16 = 0x0006;
pub(super) const TYPE_NAME: u16 = 0x0007;
pub(super) const DOMAIN_ID: u16 = 0x000f;
pub(super) const PROTOCOL_VERSION: u16 = 0x0015;
pub(super) const VENDOR_ID: u16 = 0x0016;
pub(super) const RELIABILITY: u16 = 0x001a;
pub(super) const LIVELINESS: u16 = 0x001b;
pub(super) const DURABILITY: u16 = 0x001d;
pub(super) const OWNERSHIP: u16 = 0x001f;
pub(super) const PRESENTATION: u16 = 0x0021;
pub(super) const DEADLINE: u16 = 0x0023;
pub(super) const DESTINATION_ORDER: u16 = 0x0025;
pub(super) const LATENCY_BUDGET: u16 = 0x0027;
pub(super) const PARTITION: u16 = 0x0029;
pub(super) const LIFESPAN: u16 = 0x002b;
pub(super) const USER_DATA: u16 = 0x002c;
pub(super) const GROUP_DATA: u16 = 0x002d;
pub(super) const TOPIC_DATA: u16 = 0x002e;
pub(super) const UNICAST_LOCATOR: u16 = 0x002f;
pub(super) const DEFAULT_UNICAST_LOCATOR: u16 = 0x0031;
pub(super) const METATRAFFIC_UNICAST_LOCATOR: u16 = 0x0032;
pub(super) const HISTORY: u16 = 0x0040;
pub(super) const PARTICIPANT_GUID: u16 = 0x0050;
pub(super) const GROUP_GUID: u16 = 0x0052;
pub(super) const BUILTIN_ENDPOINTS: u16 = 0x0058;
pub(super) const PROPERTIES: u16 = 0x0059;
pub(super) const ENDPOINT_GUID: u16 = 0x005a;
pub(super) const DATA_REPRESENTATION: u16 = 0x0073;
pub(super) const DOMAIN_TAG: u16 = 0x4014;
/// Means this only when Cyclone DDS sends it.
pub(super) const CYCLONE_RECEIVE_BUFFER: u16 = 0x8019;
pub(super) const FAST_DDS_VERSION: u16 = 0x8000;
pub(super) const CYCLONE_VERSION: u16 = 0x8007;
