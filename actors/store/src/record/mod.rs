//! Record types: the JSON form in which a domain value is stored.
//!
//! A record names each of its fields and variants with a string literal, so renaming a domain type
//! does not change the stored format, and adding a domain field does not compile until its record
//! lists it. A released name never changes. A field that is added later goes under `optional`.

mod agent;
mod chat;

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tetherline_protocol::ids::{
    BotId, ChatId, ConversationId, InteractionId, MessageId, RequestId, RunId, ThreadId, UserId,
};

/// A domain type that is stored as JSON. [`record!`](crate::record!) implements it.
pub trait Persist: Sized {
    type Record: Serialize + DeserializeOwned + PartialEq;

    fn to_record(&self) -> Self::Record;

    fn from_record(record: Self::Record) -> Self;
}

pub fn encode_json<T: Persist>(value: &T) -> serde_json::Result<String> {
    serde_json::to_string(&value.to_record())
}

pub fn decode_json<T: Persist>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(json).map(T::from_record)
}

#[doc(hidden)]
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares the record type of a struct or an enum, and implements [`Persist`] with it.
///
/// - `required` fields are always written, and a row without one does not decode.
/// - `optional` fields are omitted when they equal their default.
/// - `transient` fields are not stored, and are loaded as their default.
#[macro_export]
macro_rules! record {
    ($($kind:ident $record:ident for $domain:ty { $($body:tt)* })*) => {
        $($crate::record!(@$kind $record, $domain, $($body)*);)*
    };
    (@struct $record:ident, $domain:ty,
        $(required { $($name:literal => $field:ident: $type:ty),* $(,)? })?
        $(optional { $($optional_name:literal => $optional_field:ident: $optional_type:ty),* $(,)? })?
        $(transient { $($transient_field:ident),* $(,)? })?
    ) => {
        #[derive(PartialEq, ::serde::Serialize, ::serde::Deserialize)]
        pub struct $record {
            $($(
                #[serde(rename = $name)]
                pub $field: <$type as $crate::record::Persist>::Record,
            )*)?
            $($(
                #[serde(rename = $optional_name, default, skip_serializing_if = "::tetherline_store::record::is_default")]
                pub $optional_field: <$optional_type as $crate::record::Persist>::Record,
            )*)?
        }

        impl $crate::record::Persist for $domain {
            type Record = $record;

            fn to_record(&self) -> $record {
                $record {
                    $($($field: $crate::record::Persist::to_record(&self.$field),)*)?
                    $($($optional_field: $crate::record::Persist::to_record(&self.$optional_field),)*)?
                }
            }

            fn from_record(record: $record) -> Self {
                Self {
                    $($($field: $crate::record::Persist::from_record(record.$field),)*)?
                    $($($optional_field: $crate::record::Persist::from_record(record.$optional_field),)*)?
                    $($($transient_field: Default::default(),)*)?
                }
            }
        }
    };
    (@enum $record:ident, $domain:ty, $(
        $name:literal => $variant:ident
        $(($binding:ident: $inner_type:ty))?
        $({ $($(#[$attribute:meta])* $field_name:literal => $field:ident: $type:ty),* $(,)? })?
    ),* $(,)?) => {
        #[derive(PartialEq, ::serde::Serialize, ::serde::Deserialize)]
        #[allow(clippy::large_enum_variant, reason = "a record exists only during encoding or decoding")]
        pub enum $record {$(
            #[serde(rename = $name)]
            $variant
            $((<$inner_type as $crate::record::Persist>::Record))?
            $({$(
                #[serde(rename = $field_name)]
                $(#[$attribute])*
                $field: <$type as $crate::record::Persist>::Record
            ),*})?
        ),*}

        impl $crate::record::Persist for $domain {
            type Record = $record;

            fn to_record(&self) -> $record {
                match self {$(
                    Self::$variant $(($binding))? $({ $($field),* })? => $record::$variant
                        $(($crate::record::Persist::to_record($binding)))?
                        $({ $($field: $crate::record::Persist::to_record($field)),* })?
                ),*}
            }

            fn from_record(record: $record) -> Self {
                match record {$(
                    $record::$variant $(($binding))? $({ $($field),* })? => Self::$variant
                        $(($crate::record::Persist::from_record($binding)))?
                        $({ $($field: $crate::record::Persist::from_record($field)),* })?
                ),*}
            }
        }
    };
}

/// Implements [`Persist`] for types that are stored as one JSON scalar.
macro_rules! persist_scalars {
    ($($type:ty),*) => {$(
        impl Persist for $type {
            type Record = Self;

            fn to_record(&self) -> Self {
                Clone::clone(self)
            }

            fn from_record(record: Self) -> Self {
                record
            }
        }
    )*};
}

persist_scalars!(bool, u8, u16, u32, u64, usize, i32, i64, f64, String, PathBuf);
persist_scalars!(InteractionId, BotId, ChatId, ConversationId, MessageId, RequestId, RunId, ThreadId, UserId);

impl<T: Persist> Persist for Option<T> {
    type Record = Option<T::Record>;

    fn to_record(&self) -> Self::Record {
        self.as_ref().map(T::to_record)
    }

    fn from_record(record: Self::Record) -> Self {
        record.map(T::from_record)
    }
}

impl<T: Persist> Persist for Vec<T> {
    type Record = Vec<T::Record>;

    fn to_record(&self) -> Self::Record {
        self.iter().map(T::to_record).collect()
    }

    fn from_record(record: Self::Record) -> Self {
        record.into_iter().map(T::from_record).collect()
    }
}

impl<T: Persist> Persist for Box<T> {
    type Record = Box<T::Record>;

    fn to_record(&self) -> Self::Record {
        Box::new(T::to_record(self))
    }

    fn from_record(record: Self::Record) -> Self {
        Box::new(T::from_record(*record))
    }
}

impl<A: Persist, B: Persist> Persist for (A, B) {
    type Record = (A::Record, B::Record);

    fn to_record(&self) -> Self::Record {
        (self.0.to_record(), self.1.to_record())
    }

    fn from_record((first, second): Self::Record) -> Self {
        (A::from_record(first), B::from_record(second))
    }
}

type StringResult = Result<String, String>;

crate::record! {
    enum ResultRecord for StringResult {
        "Ok" => Ok(value: String),
        "Err" => Err(error: String),
    }
}
