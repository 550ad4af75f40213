//! Conversions between a type's description and the message that carries one.

use super::type_description_interfaces as wire;
use crate::cdr::{FieldDescription, IndividualTypeDescription, TypeDescription};

impl From<TypeDescription> for wire::TypeDescription {
    fn from(description: TypeDescription) -> Self {
        let field = |FieldDescription { name, type_id, capacity, string_capacity, nested_type_name }| wire::Field {
            name,
            r#type: wire::FieldType { type_id, capacity, string_capacity, nested_type_name },
            default_value: String::new(),
        };
        let individual = |IndividualTypeDescription { type_name, fields }| wire::IndividualTypeDescription {
            type_name,
            fields: fields.into_iter().map(field).collect(),
        };
        Self {
            type_description: individual(description.type_description),
            referenced_type_descriptions: description
                .referenced_type_descriptions
                .into_iter()
                .map(individual)
                .collect(),
        }
    }
}

impl From<wire::TypeDescription> for TypeDescription {
    fn from(message: wire::TypeDescription) -> Self {
        let field = |wire::Field { name, r#type, .. }| {
            let wire::FieldType { type_id, capacity, string_capacity, nested_type_name } = r#type;
            FieldDescription { name, type_id, capacity, string_capacity, nested_type_name }
        };
        let individual = |wire::IndividualTypeDescription { type_name, fields }| IndividualTypeDescription {
            type_name,
            fields: fields.into_iter().map(field).collect(),
        };
        Self {
            type_description: individual(message.type_description),
            referenced_type_descriptions: message.referenced_type_descriptions.into_iter().map(individual).collect(),
        }
    }
}
