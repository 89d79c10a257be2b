//! Holds each fused kernel to its plain twin: in tests, and on each new kind of card.

#[cfg(any(test, feature = "libtorch"))]
mod cases;
#[cfg(feature = "libtorch")]
mod self_check;
#[cfg(test)]
mod tests;

#[cfg(feature = "libtorch")]
pub(super) use self_check::fault_on;

#[cfg(not(feature = "libtorch"))]
pub(super) fn fault_on(
    _: &super::card::Card,
    _: &super::Compute,
    _: &super::Transformer,
    _: super::Precision,
) -> Option<String> {
    Some("this binary has no libtorch back end".to_owned())
}
