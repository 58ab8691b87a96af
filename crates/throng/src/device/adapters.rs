//! Looking for wgpu's adapters, in each graphics API that this system may have.

use std::sync::{LazyLock, Once};

use cubecl::future::block_on;
use cubecl::wgpu::{AutoGraphicsApi, Dx12, GraphicsApi, WgpuDevice, init_setup};
use wgpu::{Backend, DeviceType};

use super::probe::Found;

/// What one graphics API offers.
#[derive(Clone, Debug)]
struct Offer {
    api: Backend,
    /// The adapter that the default device opens, or all discrete cards if there are several.
    found: Found,
    /// Whether any adapter is software, chosen or not.
    has_software: bool,
}

/// Looking costs milliseconds, so it is done once.
static OFFER: LazyLock<Option<Offer>> = LazyLock::new(|| {
    let fallback = cfg!(windows).then_some(Backend::Dx12);
    choose([AutoGraphicsApi::backend()].into_iter().chain(fallback).filter_map(look))
});

/// The first offer of hardware, or else the first of any kind. Those after it are not looked at.
fn choose(offers: impl Iterator<Item = Offer>) -> Option<Offer> {
    let mut software = None;
    for offer in offers {
        if !offer.found.software {
            return Some(offer);
        }
        software.get_or_insert(offer);
    }
    software
}

fn look(api: Backend) -> Option<Offer> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends: api.into(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let options = wgpu::RequestAdapterOptions {
        power_preference: wgpu::PowerPreference::HighPerformance,
        ..Default::default()
    };
    let default = block_on(instance.request_adapter(&options)).ok()?.get_info();
    let software = default.device_type == DeviceType::Cpu;
    let adapters = block_on(instance.enumerate_adapters(api.into()));
    let mut cards: Vec<_> = adapters.iter().map(wgpu::Adapter::get_info).collect();
    let has_software = cards.iter().any(|info| info.device_type == DeviceType::Cpu);
    cards.retain(|info| info.device_type == DeviceType::DiscreteGpu);
    let name = |info: wgpu::AdapterInfo| {
        format!("{}, {:?}{}", info.name, info.backend, if software { ", software" } else { "" })
    };
    let names = if cards.len() > 1 { cards } else { vec![default] }.into_iter().map(name).collect();
    Some(Offer { api, found: Found { names, software }, has_software })
}

/// wgpu's devices, ready for their first use, or what is missing.
pub(super) fn find() -> Result<Found, String> {
    let offer = OFFER.as_ref().ok_or(
        "no graphics adapter was found; install your GPU's driver (on Debian and Ubuntu, \
         `mesa-vulkan-drivers` and `libvulkan1` also give a software one)",
    )?;
    if offer.api == Backend::Dx12 {
        // Left to itself, CubeCL would open each device with Vulkan at its first use.
        static OPENED: Once = Once::new();
        OPENED.call_once(|| {
            let count = offer.found.names.len();
            let cards = (0..count).filter(|_| count > 1).map(WgpuDevice::DiscreteGpu);
            for device in cards.chain([WgpuDevice::default()]) {
                // This panics if the program has opened the device itself, which serves as well.
                let _ =
                    std::panic::catch_unwind(|| init_setup::<Dx12>(&device, Default::default()));
            }
        });
    }
    Ok(offer.found.clone())
}

/// Whether a device that was left to wgpu's choice can have become a software adapter.
pub(crate) fn may_be_software() -> bool {
    OFFER.as_ref().is_none_or(|offer| offer.has_software)
}

#[cfg(test)]
mod tests {
    use Backend::{Dx12, Vulkan};

    use super::*;

    #[test]
    fn directx_is_taken_where_vulkan_has_no_hardware() {
        let chosen = |offers: &[(Backend, bool)]| {
            let offers = offers.iter().map(|&(api, software)| Offer {
                api,
                found: Found { names: vec![], software },
                has_software: software,
            });
            choose(offers).map(|offer| offer.api)
        };
        assert_eq!(chosen(&[(Vulkan, false), (Dx12, false)]), Some(Vulkan));
        assert_eq!(chosen(&[(Dx12, false)]), Some(Dx12));
        assert_eq!(chosen(&[(Vulkan, true), (Dx12, false)]), Some(Dx12));
        assert_eq!(chosen(&[(Vulkan, true), (Dx12, true)]), Some(Vulkan));
        assert_eq!(chosen(&[]), None);
    }
}
