//! Builds minimal ONNX models, so that tests need no model file.

use prost::encoding;

pub const FLOAT: u64 = 1;
pub const INT64: u64 = 7;

/// Builds a message of onnx.proto.
#[derive(Default)]
pub struct OnnxMessage(pub Vec<u8>);

impl OnnxMessage {
    fn add_varint(mut self, field: u32, value: u64) -> Self {
        encoding::uint64::encode(field, &value, &mut self.0);
        self
    }

    fn add_bytes(mut self, field: u32, value: impl Into<Vec<u8>>) -> Self {
        encoding::bytes::encode(field, &value.into(), &mut self.0);
        self
    }

    /// A dimension of 0 is dynamic.
    pub fn add_value_info(self, field: u32, name: &str, element_type: u64, shape: &[usize]) -> Self {
        let dimension = |&dimension: &usize| {
            if dimension == 0 { Self::default() } else { Self::default().add_varint(1, dimension as u64) }
        };
        let shape =
            shape.iter().map(dimension).fold(Self::default(), |shape, dimension| shape.add_bytes(1, dimension.0));
        let tensor = Self::default().add_varint(1, element_type).add_bytes(2, shape.0);
        self.add_bytes(
            field,
            Self::default().add_bytes(1, name).add_bytes(2, Self::default().add_bytes(1, tensor.0).0).0,
        )
    }

    fn add_constant(self, name: &str, element_type: u64, shape: &[usize], values: &[f32]) -> Self {
        let raw = |&value: &f32| {
            if element_type == FLOAT { value.to_le_bytes().to_vec() } else { (value as i64).to_le_bytes().to_vec() }
        };
        let tensor = shape.iter().fold(Self::default(), |tensor, &dimension| tensor.add_varint(1, dimension as u64));
        self.add_bytes(
            5,
            tensor
                .add_varint(2, element_type)
                .add_bytes(8, name)
                .add_bytes(9, values.iter().flat_map(raw).collect::<Vec<_>>())
                .0,
        )
    }

    fn add_node(self, operator: &str, inputs: &[&str], output: &str) -> Self {
        let node = inputs.iter().fold(Self::default(), |node, &input| node.add_bytes(1, input));
        self.add_bytes(1, node.add_bytes(2, output).add_bytes(4, operator).0)
    }

    /// Starts a graph whose `error` is its input's first value minus `expected`.
    pub fn new_graph(shape: [usize; 4], expected: f32) -> Self {
        let graph = Self::default().add_bytes(2, "tiny").add_value_info(11, "images", FLOAT, &shape);
        (graph.add_constant("line", INT64, &[1], &[-1.0]).add_constant("zero", INT64, &[], &[0.0]))
            .add_constant("expected", FLOAT, &[], &[expected])
            .add_node("Reshape", &["images", "line"], "flat")
            .add_node("Gather", &["flat", "zero"], "first")
            .add_node("Sub", &["first", "expected"], "error")
    }

    pub fn add_output(self, name: &str, element_type: u64, shape: &[usize], values: &[f32]) -> Self {
        let fixed = format!("fixed {name}");
        self.add_constant(&fixed, element_type, shape, values).add_node("Identity", &[&fixed], name).add_value_info(
            12,
            name,
            element_type,
            shape,
        )
    }

    /// An output with the error added to its value at `index`.
    pub fn add_output_with_error(self, name: &str, shape: &[usize], values: &[f32], index: usize) -> Self {
        let weights: Vec<f32> = (0..values.len()).map(|position| f32::from(position == index)).collect();
        (self.add_constant("values", FLOAT, shape, values).add_constant("weights", FLOAT, shape, &weights))
            .add_node("Mul", &["weights", "error"], "errors")
            .add_node("Add", &["values", "errors"], name)
            .add_value_info(12, name, FLOAT, shape)
    }

    /// Wraps this graph in a model file, with `class_names` as the metadata entry `names`.
    pub fn encode_model(self, class_names: Option<&str>) -> Vec<u8> {
        let operator_set = Self::default().add_varint(2, 13);
        let model = Self::default().add_varint(1, 8).add_bytes(7, self.0).add_bytes(8, operator_set.0);
        let metadata = class_names.map(|names| Self::default().add_bytes(1, "names").add_bytes(2, names));
        metadata.into_iter().fold(model, |model, entry| model.add_bytes(14, entry.0)).0
    }
}
