//! TensorBoard's file format: `Event` protocol buffers, framed as TFRecords. Only the fields in use are declared.

use prost::Message;

const FILE_VERSION: &str = "brain.Event:2";
const SESSION_START: i32 = 1;

#[derive(Clone, PartialEq, Message)]
pub(super) struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(int64, tag = "2")]
    step: i64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
    #[prost(message, optional, tag = "7")]
    session_log: Option<SessionLog>,
}

#[derive(Clone, PartialEq, Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    value: Vec<Scalar>,
}

#[derive(Clone, PartialEq, Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    /// Optional, or a zero would be left out, and read as no scalar at all.
    #[prost(float, optional, tag = "2")]
    simple_value: Option<f32>,
}

#[derive(Clone, PartialEq, Message)]
struct SessionLog {
    #[prost(int32, tag = "1")]
    status: i32,
}

impl Event {
    /// What a file starts with. The second tells a reader to forget what earlier files of the folder held.
    pub fn opening(wall_time: f64) -> [Self; 2] {
        [
            Self {
                wall_time,
                file_version: Some(FILE_VERSION.to_owned()),
                ..Self::default()
            },
            Self {
                wall_time,
                session_log: Some(SessionLog {
                    status: SESSION_START,
                }),
                ..Self::default()
            },
        ]
    }

    pub fn scalars(wall_time: f64, step: usize, scalars: Vec<(String, f64)>) -> Self {
        let value = scalars
            .into_iter()
            .map(|(tag, value)| Scalar {
                tag,
                simple_value: Some(value as f32),
            })
            .collect();
        Self {
            wall_time,
            step: step as i64,
            summary: Some(Summary { value }),
            ..Self::default()
        }
    }

    /// Its length and its bytes, each followed by a checksum.
    pub fn record(&self) -> Vec<u8> {
        let bytes = self.encode_to_vec();
        let length = (bytes.len() as u64).to_le_bytes();
        [
            &length[..],
            &masked_checksum(&length),
            &bytes,
            &masked_checksum(&bytes),
        ]
        .concat()
    }
}

fn masked_checksum(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes)
        .rotate_right(15)
        .wrapping_add(0xa282_ead8)
        .to_le_bytes()
}
