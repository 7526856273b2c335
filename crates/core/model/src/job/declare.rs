//! The macros that turn one declaration of a block into both of its forms and its schema.

/// Declares blocks, each as `Resolved, Written { fields }`. A field reads
///
/// ```text
/// "ApiName" [/ "AsWritten"] opt|plain rust_name: ResolvedType [as "file_name" | label | api] [= default],
/// ```
///
/// As written, an `opt` field is an `Option`, and a `plain` one is zero or empty when left out;
/// Nomad's API decides which. A job file uses the Rust name unless `as` gives another, makes the
/// field the block's `label`, or keeps it to the `api`. Fields under `written only` are accepted,
/// and are no part of the resolved form. A second name is for a key that Nomad's clients spell in
/// another case than its servers; either is read.
macro_rules! blocks {
    ($(
        $(#[$doc:meta])*
        $name:ident, $spec:ident {$(
            $(#[$field_doc:meta])*
            $api:literal $(/ $written:literal)? $slot:ident $field:ident: $ty:ty $(as $file:tt)? $(= $default:expr)?,
        )*}
        $(+ written only {$(
            $(#[$extra_doc:meta])*
            $extra_api:literal $extra_slot:ident $extra:ident: $extra_ty:ty $(as $extra_file:tt)?,
        )*})?
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $ty,)*
        }

        #[doc = concat!("[`", stringify!($name), "`] as written.")]
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $spec {
            $($(#[$field_doc])* pub $field: slot!($slot $ty),)*
            $($(
                $(#[$extra_doc])*
                pub $extra: slot!($extra_slot $extra_ty),
            )*)?
        }

        const _: () = {
            use serde::ser::{Serialize, SerializeMap, SerializeStruct, Serializer};
            use $crate::job::schema::{FieldInfo, InFile, Schema, Shape};
            use $crate::job::{At, Field, Written, field};

            impl $spec {
                pub const SCHEMA: Schema = &[
                    $(field_info!($api $field $ty $(, $file)?),)*
                    $($(field_info!($extra_api $extra $extra_ty $(, $extra_file)?),)*)?
                ];

                /// Takes from `outer` whatever is left out here.
                pub fn inherit(&mut self, outer: &Self) {
                    let Self { $($field,)* .. } = outer;
                    $(if let Some(value) = field::Slot::<Written<$ty>>::given($field) {
                        field::Slot::<Written<$ty>>::or(&mut self.$field, Clone::clone(value));
                    })*
                }
            }

            impl Field for $name {
                type Written = $spec;
                const SHAPE: Shape = Shape::Block($spec::SCHEMA);

                fn resolve(written: &$spec, at: At<'_>) -> Self {
                    let ($spec { $($field,)* .. }, _) = (written, at);
                    Self {$(
                        $field: field::Slot::<Written<$ty>>::given($field)
                            .map(|value| {
                                let name = const { field_info!($api $field $ty $(, $file)?).name() };
                                <$ty>::resolve(value, at.field(name))
                            })
                            .unwrap_or_default(),
                    )*}
                }

                fn fill(written: &mut $spec) {
                    let $spec { $($field,)* .. } = written;
                    $(
                        $(field::Slot::<Written<$ty>>::or($field, $default.into());)?
                        if let Some(value) = field::Slot::<Written<$ty>>::given_mut($field) {
                            <$ty>::fill(value);
                        }
                    )*
                }

                fn label(written: &$spec) -> &str {
                    let $spec { $($field,)* .. } = written;
                    $(if in_file!($field $(, $file)?) == InFile::Label {
                        return field::Slot::<Written<$ty>>::given($field).map_or("", <$ty>::label);
                    })*
                    ""
                }

                fn own_label(&self) -> &str {
                    $(if in_file!($field $(, $file)?) == InFile::Label {
                        return self.$field.own_label();
                    })*
                    ""
                }
            }

            impl Serialize for $name {
                fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    let mut map = serializer.serialize_map(Some([$($api),*].len()))?;
                    $(map.serialize_entry($api, &field::Nullable(&self.$field))?;)*
                    map.end()
                }
            }

            impl Serialize for $spec {
                fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    let mut block = serializer.serialize_struct(stringify!($spec), Self::SCHEMA.len())?;
                    $(block.serialize_field([$($written,)? $api][0], &self.$field)?;)*
                    $($(block.serialize_field($extra_api, &self.$extra)?;)*)?
                    block.end()
                }
            }

            deserialize!($name, $spec::SCHEMA, $($api $field)*);
            deserialize!($spec, $spec::SCHEMA, $($api $field)* $($($extra_api $extra)*)?);
        };
    )*};
}

macro_rules! slot {
    (opt $ty:ty) => { Option<$crate::job::Written<$ty>> };
    (plain $ty:ty) => { $crate::job::Written<$ty> };
}

macro_rules! in_file {
    ($field:ident) => {
        InFile::Named(stringify!($field))
    };
    ($field:ident, label) => {
        InFile::Label
    };
    ($field:ident, api) => {
        InFile::Never
    };
    ($field:ident, $name:literal) => {
        InFile::Named($name)
    };
}

macro_rules! field_info {
    ($api:literal $field:ident $ty:ty $(, $file:tt)?) => {
        FieldInfo { api: $api, in_file: in_file!($field $(, $file)?), shape: <$ty>::SHAPE }
    };
}

/// Unlike the derived code, this takes null for any field and keys in any case.
macro_rules! deserialize {
    ($name:ident, $schema:expr, $($api:literal $field:ident)*) => {
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                use serde::de::{IgnoredAny, MapAccess, Visitor};

                struct Fields;

                impl<'de> Visitor<'de> for Fields {
                    type Value = $name;

                    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                        f.write_str("an object")
                    }

                    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<$name, M::Error> {
                        let mut block = $name::default();
                        while let Some(key) = map.next_key_seed(field::Key($schema))? {
                            match key {
                                $($api => {
                                    block.$field = map.next_value::<Option<_>>()?.unwrap_or_default();
                                })*
                                _ => {
                                    map.next_value::<IgnoredAny>()?;
                                }
                            }
                        }
                        Ok(block)
                    }
                }

                from.deserialize_map(Fields)
            }
        }
    };
}

/// Declares closed sets of words. The first is the type's `Default`; `|` adds other spellings.
macro_rules! choices {
    ($(
        $(#[$doc:meta])*
        $name:ident {
            $($(#[$variant_doc:meta])* $variant:ident = $text:literal $(| $alias:literal)*,)*
        }
    )*) => {$(
        named_states! {
            $(#[$doc])*
            pub enum $name { $($(#[$variant_doc])* $variant = $text,)* }
        }

        impl $name {
            pub fn parse(text: &str) -> Option<Self> {
                match text {
                    $($text $(| $alias)* => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::ALL[0]
            }
        }

        impl $crate::job::Field for $name {
            type Written = String;
            const SHAPE: $crate::job::schema::Shape = $crate::job::schema::Shape::Text;

            fn resolve(written: &String, at: $crate::job::At<'_>) -> Self {
                Self::parse(written).unwrap_or_else(|| {
                    at.report($crate::job::field::not_one_of(written, &[$($text),*]));
                    Self::default()
                })
            }
        }
    )*};
}
