//! The LUKS2 token that lets a container grow by itself.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub(crate) const TOKEN: &str = "sectorlock-growth";

/// How a container is to be enlarged as it fills. The volume only keeps this, in a LUKS2 token
/// that is written once: growing never changes the header.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct AutoGrowth {
    /// The size that the whole device must not pass, in bytes.
    #[serde(default, deserialize_with = "from_text", serialize_with = "to_text")]
    pub max_size: Option<u64>,
    /// How the new space is had.
    #[serde(default)]
    pub allocation: Allocation,
}

impl AutoGrowth {
    /// Growth up to `max_size`, or with no cap.
    pub fn new(max_size: Option<u64>, allocation: Allocation) -> Self {
        Self { max_size, allocation }
    }
}

/// How a container gets its space from the host.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Allocation {
    /// Reserves it, so that a full host cannot fail a later write. A host that cannot reserve space
    /// is written with zeros. A VeraCrypt container is filled instead.
    #[default]
    Reserve,
    /// Takes it as it is written.
    Sparse,
    /// Writes random data throughout, which hides how much is in use.
    Fill,
}

/// LUKS2 writes a 64-bit number as a string.
fn to_text<S: Serializer>(number: &Option<u64>, to: S) -> Result<S::Ok, S::Error> {
    number.map(|number| number.to_string()).serialize(to)
}

fn from_text<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    Option::<String>::deserialize(from)?
        .map(|text| text.parse().map_err(de::Error::custom))
        .transpose()
}
