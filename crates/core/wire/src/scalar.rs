//! Values that travel as text.

use base64::prelude::{BASE64_STANDARD, Engine};
use herder_model::{Duration, Time};
use serde::de::{Deserialize, Deserializer, Error};
use serde::{Serialize, Serializer};

/// An instant in RFC 3339. The default means "never", and is written as `null`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub Time);

impl Timestamp {
    pub fn get(self) -> Option<Time> {
        (self != Self::default()).then_some(self.0)
    }
}

impl From<Time> for Timestamp {
    fn from(time: Time) -> Self {
        Self(time)
    }
}

impl From<Option<Time>> for Timestamp {
    fn from(time: Option<Time>) -> Self {
        Self(time.unwrap_or_default())
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let instant = |time: Time| jiff::Timestamp::from_nanosecond(time.unix_nanos().into()).ok();
        match self.get().and_then(instant) {
            Some(instant) => serializer.collect_str(&instant),
            None => serializer.serialize_none(),
        }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Some(text) = Option::<String>::deserialize(deserializer)? else {
            return Ok(Self::default());
        };
        let instant: jiff::Timestamp = text.parse().map_err(D::Error::custom)?;
        // Go's "never" is the year 1, which is out of range. What is too late must not pass for it.
        let nanos = instant.as_nanosecond().min(i64::MAX.into());
        Ok(Self(Time::from_unix_nanos(nanos.try_into().unwrap_or(0))))
    }
}

/// A length of time such as `15s`, which may also come as a number of nanoseconds. It is empty if
/// not given, which the number 0 means too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct DurationText(pub String);

impl From<Duration> for DurationText {
    fn from(length: Duration) -> Self {
        Self(length.to_string())
    }
}

impl<'de> Deserialize<'de> for DurationText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(serde::Deserialize)]
        #[serde(untagged, expecting = "expected a duration such as \"15s\", or nanoseconds")]
        enum Given {
            Text(String),
            Nanos(f64),
        }

        Ok(match Given::deserialize(deserializer)? {
            Given::Text(text) => Self(text),
            Given::Nanos(nanos) => match nanos as i64 {
                0 => Self::default(),
                nanos => Duration::from_nanos(nanos).into(),
            },
        })
    }
}

/// Bytes in base64.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Base64(pub Vec<u8>);

impl Serialize for Base64 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        BASE64_STANDARD.decode(text).map(Self).map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json, to_value};

    use super::*;

    #[test]
    fn a_duration_is_text_or_nanoseconds() {
        let cases = [
            (json!("20s"), "20s"),
            (json!(20_000_000_000_u64), "20s"),
            (json!(2e10), "20s"),
            (json!(0), ""),
        ];
        for (given, written) in cases {
            assert_eq!(to_value(from_value::<DurationText>(given).unwrap()).unwrap(), written);
        }
        assert!(from_value::<DurationText>(json!(true)).is_err());
    }

    #[test]
    fn timestamps_are_text_or_null() {
        let cases = [
            (json!("1970-01-01T00:00:01.5Z"), 1_500_000_000, json!("1970-01-01T00:00:01.5Z")),
            (json!("1970-01-01T01:00:02+01:00"), 2_000_000_000, json!("1970-01-01T00:00:02Z")),
            (json!("0001-01-01T00:00:00Z"), 0, json!(null)),
            (json!("3000-01-01T00:00:00Z"), i64::MAX, json!("2262-04-11T23:47:16.854775807Z")),
            (json!(null), 0, json!(null)),
        ];
        for (text, nanos, written) in cases {
            let read: Timestamp = from_value(text).unwrap();
            assert_eq!((read.0.unix_nanos(), to_value(read).unwrap()), (nanos, written));
        }
        assert!(from_value::<Timestamp>(json!("noon")).is_err());
    }
}
