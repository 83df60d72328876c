//! Serializes a table of entities as the list of its rows, for `#[serde(with = "...")]`.

use cranelift_entity::{EntityRef, PrimaryMap};
pub use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub fn serialize<K: EntityRef, V: Serialize, S: Serializer>(
    table: &PrimaryMap<K, V>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(table.values())
}

pub fn deserialize<'de, K: EntityRef, V: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<PrimaryMap<K, V>, D::Error> {
    Vec::deserialize(deserializer).map(PrimaryMap::from)
}
