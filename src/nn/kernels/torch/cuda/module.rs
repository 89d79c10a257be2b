//! The CUDA source of our kernels, made for one precision and one width of row.

use crate::nn::Activation;

#[derive(Clone, Copy)]
pub enum Module {
    Norm,
    Rotary,
    Activation(Activation),
}

impl Module {
    pub fn source(self, bf16: bool, width: usize) -> String {
        let gated = |gate| format!("#define GATE {gate}\n{}", include_str!("activation.cu"));
        let kernels = match self {
            Self::Norm => include_str!("norm.cu").to_owned(),
            Self::Rotary => include_str!("rotary.cu").to_owned(),
            Self::Activation(Activation::Silu) => gated("sigmoid_gate"),
            Self::Activation(Activation::Gelu) => gated("normal_gate"),
            Self::Activation(Activation::GeluNew) => gated("logistic_gate"),
            Self::Activation(Activation::Relu) => gated("step_gate"),
        };
        let pack = pack(bf16, width);
        let bf16 = u8::from(bf16);
        let common = include_str!("common.cu");
        format!(
            "#define BF16 {bf16}\n#define WIDTH {width}\n#define PACK {pack}\n{common}{kernels}"
        )
    }
}

/// The values that a thread loads at once: 16 bytes of them, if a row holds a whole number of such packs.
pub fn pack(bf16: bool, width: usize) -> usize {
    Some(if bf16 { 8 } else { 4 })
        .filter(|&pack| width.is_multiple_of(pack))
        .unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::card::Capability;
    use crate::nn::kernels::torch::cuda::compiler::compile;

    #[test]
    #[ignore = "needs NVIDIA's compiler; `scripts/gpu-checks` runs it"]
    fn real_nvrtc_compiles_every_module_for_every_generation_of_card() {
        let activations = [
            Activation::Gelu,
            Activation::GeluNew,
            Activation::Relu,
            Activation::Silu,
        ]
        .map(Module::Activation);
        // A T4, an A100, an H100 and an RTX 50. Each of the last three has one of the widths.
        let cards = [
            (7, 5, 768),
            (7, 5, 6),
            (8, 0, 6),
            (9, 0, 768),
            (12, 0, 1024),
        ];
        for module in activations
            .into_iter()
            .chain([Module::Norm, Module::Rotary])
        {
            for (major, minor, width) in cards {
                let capability = Capability { major, minor };
                for bf16 in [false, true]
                    .into_iter()
                    .filter(|&bf16| !bf16 || capability >= Capability::AMPERE)
                {
                    let code = compile(&module.source(bf16, width), capability)
                        .unwrap_or_else(|log| panic!("{log}"));
                    assert!(code.starts_with(b"\x7fELF"));
                }
            }
        }
        let log = compile("no CUDA", Capability::AMPERE).unwrap_err();
        assert!(log.contains("identifier \"no\" is undefined"), "{log}");
    }
}
