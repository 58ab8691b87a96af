//! What the stored values of a Parquet column mean.

use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::schema::types::ColumnDescriptor;

use crate::array::Scalar;
use crate::array::table::CLASSES;

/// The meaning of a column's values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Leaf {
    /// Numbers as they are stored, which fit this type.
    Plain(Scalar),
    /// Unsigned integers of 32 or 64 bits, stored as signed ones.
    Unsigned,
    /// Integers that count units of 10 to the minus this.
    Decimal(i32),
    Half,
    Text,
    /// What is not read, in words.
    Other(&'static str),
}

impl Leaf {
    pub(super) fn of(column: &ColumnDescriptor) -> Self {
        use ConvertedType::*;
        match (column.physical_type(), column.converted_type(), column.logical_type_ref()) {
            _ if column.max_rep_level() > 1 => Self::Other("lists of lists; flatten them"),
            (Type::INT96, ..)
            | (
                _,
                DATE | TIME_MILLIS | TIME_MICROS | TIMESTAMP_MILLIS | TIMESTAMP_MICROS | INTERVAL,
                _,
            )
            | (.., Some(LogicalType::Time { .. } | LogicalType::Timestamp { .. })) => {
                Self::Other("dates or times; turn them into numbers of a unit that you choose")
            }
            (_, DECIMAL, _) => Self::Decimal(column.type_scale()),
            (_, UINT_32 | UINT_64, _) => Self::Unsigned,
            // A column of nothing but nulls takes its type from the others.
            (Type::BOOLEAN, ..) | (_, UINT_8, _) | (.., Some(LogicalType::Unknown)) => {
                Self::Plain(Scalar::U8)
            }
            (Type::INT32, ..) => Self::Plain(Scalar::I32),
            (Type::INT64, ..) => Self::Plain(Scalar::I64),
            (Type::FLOAT, ..) => Self::Plain(Scalar::F32),
            (Type::DOUBLE, ..) => Self::Plain(Scalar::F64),
            (.., Some(LogicalType::Float16)) => Self::Half,
            (Type::BYTE_ARRAY, ..) => Self::Text,
            (Type::FIXED_LEN_BYTE_ARRAY, ..) => Self::Other("raw bytes; store numbers or text"),
        }
    }

    /// The type of its numbers, or of its indices if it is read as `classes`.
    pub(super) fn scalar(self, classes: bool) -> Result<Scalar, String> {
        match self {
            Self::Other(what) => Err(format!("it holds {what}, or leave the column out")),
            _ if classes => Ok(Scalar::I32),
            Self::Text => Err(format!("it holds text; {CLASSES}")),
            Self::Plain(scalar) => Ok(scalar),
            Self::Unsigned => Ok(Scalar::I64),
            Self::Decimal(_) => Ok(Scalar::F64),
            Self::Half => Ok(Scalar::F32),
        }
    }
}

/// The name of a column. The field of a struct is `struct.field`, and the levels that only make a
/// list are left out.
pub(super) fn name(column: &ColumnDescriptor) -> String {
    let mut parts = column.path().parts().to_vec();
    for _ in 0..column.max_rep_level() {
        let is_list = |part: &String| ["list", "bag", "array"].contains(&part.as_str());
        if let Some(at) = parts.iter().skip(1).position(is_list) {
            parts.drain(at + 1..parts.len().min(at + 3));
        }
    }
    parts.join(".")
}
