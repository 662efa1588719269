<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x00000003" complete_cpuset="0x00000003" allowed_cpuset="0x00000003" nodeset="0x00000003" complete_nodeset="0x00000003" allowed_nodeset="0x00000003" gp_index="1">
    <info name="Backend" value="Linux"/>
    <info name="OSName" value="Linux"/>
    <info name="HostName" value="node1"/>
    <info name="Architecture" value="x86_64"/>
    <info name="hwlocVersion" value="2.9.0"/>
    <info name="GpuseatFormat" value="1"/>
    <info name="GpuseatDevices" value="{&quot;amd&quot;:{&quot;control_files&quot;:[{&quot;access&quot;:&quot;ok&quot;,&quot;group&quot;:&quot;&quot;,&quot;mode&quot;:0,&quot;path&quot;:&quot;/dev/kfd&quot;}],&quot;hierarchy&quot;:&quot;COMPOSITE&quot;,&quot;loaded&quot;:true,&quot;mps&quot;:false,&quot;nvswitch&quot;:false,&quot;version&quot;:&quot;&quot;},&quot;cpus&quot;:&quot;0-1&quot;,&quot;gpus&quot;:[{&quot;bridges&quot;:&quot;pci0000:1a&quot;,&quot;compute_mode&quot;:&quot;shared&quot;,&quot;driver_order&quot;:0,&quot;file&quot;:{&quot;access&quot;:&quot;ok&quot;,&quot;group&quot;:&quot;&quot;,&quot;mode&quot;:0,&quot;path&quot;:&quot;/dev/nvidia0&quot;},&quot;health&quot;:&quot;ok&quot;,&quot;id&quot;:&quot;nvidia:0000:1a:00.0&quot;,&quot;index&quot;:0,&quot;integrated&quot;:false,&quot;link_gigatransfers&quot;:32.0,&quot;link_width&quot;:16,&quot;max_link_width&quot;:16,&quot;memory_bytes&quot;:85899345920,&quot;mig&quot;:false,&quot;minor&quot;:0,&quot;model_id&quot;:8114,&quot;name&quot;:&quot;NVIDIA T400&quot;,&quot;near_cpus&quot;:&quot;1&quot;,&quot;pci&quot;:&quot;0000:1a:00.0&quot;,&quot;serial&quot;:&quot;1654321000000&quot;,&quot;speed_rank&quot;:1,&quot;uuid&quot;:&quot;GPU-0ac0ffee-1111-2222-3333-444455556660&quot;,&quot;vendor&quot;:&quot;nvidia&quot;},{&quot;bridges&quot;:&quot;pci0000:2a&quot;,&quot;compute_mode&quot;:&quot;shared&quot;,&quot;driver_order&quot;:1,&quot;file&quot;:{&quot;access&quot;:&quot;ok&quot;,&quot;group&quot;:&quot;&quot;,&quot;mode&quot;:0,&quot;path&quot;:&quot;/dev/nvidia1&quot;},&quot;health&quot;:&quot;ok&quot;,&quot;id&quot;:&quot;nvidia:0000:2a:00.0&quot;,&quot;index&quot;:1,&quot;integrated&quot;:false,&quot;link_gigatransfers&quot;:32.0,&quot;link_width&quot;:16,&quot;max_link_width&quot;:16,&quot;memory_bytes&quot;:85899345920,&quot;mig&quot;:false,&quot;minor&quot;:1,&quot;model_id&quot;:9008,&quot;name&quot;:&quot;NVIDIA H100&quot;,&quot;near_cpus&quot;:&quot;0&quot;,&quot;pci&quot;:&quot;0000:2a:00.0&quot;,&quot;serial&quot;:&quot;1654321000001&quot;,&quot;speed_rank&quot;:0,&quot;uuid&quot;:&quot;GPU-0bc0ffee-1111-2222-3333-444455556661&quot;,&quot;vendor&quot;:&quot;nvidia&quot;},{&quot;bridges&quot;:&quot;pci0000:c1&quot;,&quot;compute_mode&quot;:&quot;unknown&quot;,&quot;driver_order&quot;:1,&quot;file&quot;:{&quot;access&quot;:&quot;ok&quot;,&quot;group&quot;:&quot;&quot;,&quot;mode&quot;:0,&quot;path&quot;:&quot;/dev/dri/renderD128&quot;},&quot;health&quot;:&quot;ok&quot;,&quot;id&quot;:&quot;amd:kfd1&quot;,&quot;index&quot;:0,&quot;integrated&quot;:false,&quot;link_gigatransfers&quot;:32.0,&quot;link_width&quot;:16,&quot;max_link_width&quot;:16,&quot;memory_bytes&quot;:68719476736,&quot;mig&quot;:false,&quot;minor&quot;:128,&quot;model_id&quot;:0,&quot;name&quot;:&quot;AMD gfx90a&quot;,&quot;near_cpus&quot;:&quot;1&quot;,&quot;pci&quot;:&quot;0000:c1:00.0&quot;,&quot;serial&quot;:&quot;692201000&quot;,&quot;uuid&quot;:&quot;GPU-0000000000abc0c1&quot;,&quot;vendor&quot;:&quot;amd&quot;}],&quot;host&quot;:&quot;node1&quot;,&quot;intel&quot;:{&quot;hierarchy&quot;:&quot;COMPOSITE&quot;,&quot;loaded&quot;:false,&quot;mps&quot;:false,&quot;nvswitch&quot;:false,&quot;version&quot;:&quot;&quot;},&quot;nics&quot;:[{&quot;bridges&quot;:&quot;pci0000:11&quot;,&quot;kind&quot;:&quot;rdma&quot;,&quot;name&quot;:&quot;mlx5_0&quot;,&quot;near_cpus&quot;:&quot;0&quot;,&quot;up&quot;:true}],&quot;nvidia&quot;:{&quot;control_files&quot;:[{&quot;access&quot;:&quot;ok&quot;,&quot;group&quot;:&quot;&quot;,&quot;mode&quot;:0,&quot;path&quot;:&quot;/dev/nvidiactl&quot;},{&quot;access&quot;:&quot;ok&quot;,&quot;group&quot;:&quot;&quot;,&quot;mode&quot;:0,&quot;path&quot;:&quot;/dev/nvidia-uvm&quot;}],&quot;hierarchy&quot;:&quot;COMPOSITE&quot;,&quot;loaded&quot;:true,&quot;mps&quot;:false,&quot;nvswitch&quot;:false,&quot;version&quot;:&quot;580.65.06&quot;}}"/>
    <object type="Package" os_index="0" cpuset="0x00000001" complete_cpuset="0x00000001" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="3">
      <object type="NUMANode" os_index="0" cpuset="0x00000001" complete_cpuset="0x00000001" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="14" local_memory="1073741824">
        <page_type size="4096" count="262144"/>
      </object>
      <object type="L3Cache" cpuset="0x00000001" complete_cpuset="0x00000001" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="7" cache_size="33554432" depth="3" cache_linesize="0" cache_associativity="0" cache_type="0">
        <object type="L2Cache" cpuset="0x00000001" complete_cpuset="0x00000001" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="6" cache_size="1048576" depth="2" cache_linesize="0" cache_associativity="0" cache_type="0">
          <object type="L1Cache" cpuset="0x00000001" complete_cpuset="0x00000001" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="5" cache_size="32768" depth="1" cache_linesize="0" cache_associativity="0" cache_type="1">
            <object type="Core" os_index="0" cpuset="0x00000001" complete_cpuset="0x00000001" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="2">
              <object type="PU" os_index="0" cpuset="0x00000001" complete_cpuset="0x00000001" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="4"/>
            </object>
          </object>
        </object>
      </object>
      <object type="Bridge" gp_index="20" bridge_type="0-1" depth="0" bridge_pci="0000:[11-11]">
        <object type="PCIDev" gp_index="17" pci_busid="0000:11:00.0" pci_type="0207 [15b3:1021] [0000:0000] 00" pci_link_speed="0.000000">
          <object type="OSDev" gp_index="24" name="mlx5_0" osdev_type="3"/>
        </object>
      </object>
      <object type="Bridge" gp_index="22" bridge_type="0-1" depth="0" bridge_pci="0000:[2a-2a]">
        <object type="PCIDev" gp_index="18" pci_busid="0000:2a:00.0" pci_type="0302 [10de:2330] [0000:0000] 00" pci_link_speed="0.000000">
          <object type="Misc" gp_index="26" name="GPU 0000:2a:00.0 NVIDIA H100"/>
        </object>
      </object>
    </object>
    <object type="Package" os_index="1" cpuset="0x00000002" complete_cpuset="0x00000002" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="9">
      <object type="NUMANode" os_index="1" cpuset="0x00000002" complete_cpuset="0x00000002" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="15" local_memory="1073741824">
        <page_type size="4096" count="262144"/>
      </object>
      <object type="L3Cache" cpuset="0x00000002" complete_cpuset="0x00000002" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="13" cache_size="33554432" depth="3" cache_linesize="0" cache_associativity="0" cache_type="0">
        <object type="L2Cache" cpuset="0x00000002" complete_cpuset="0x00000002" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="12" cache_size="1048576" depth="2" cache_linesize="0" cache_associativity="0" cache_type="0">
          <object type="L1Cache" cpuset="0x00000002" complete_cpuset="0x00000002" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="11" cache_size="32768" depth="1" cache_linesize="0" cache_associativity="0" cache_type="1">
            <object type="Core" os_index="1" cpuset="0x00000002" complete_cpuset="0x00000002" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="8">
              <object type="PU" os_index="1" cpuset="0x00000002" complete_cpuset="0x00000002" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="10"/>
            </object>
          </object>
        </object>
      </object>
      <object type="Bridge" gp_index="21" bridge_type="0-1" depth="0" bridge_pci="0000:[1a-1a]">
        <object type="PCIDev" gp_index="19" pci_busid="0000:1a:00.0" pci_type="0302 [10de:1fb2] [0000:0000] 00" pci_link_speed="0.000000">
          <object type="Misc" gp_index="25" name="GPU 0000:1a:00.0 NVIDIA T400"/>
        </object>
      </object>
      <object type="Bridge" gp_index="23" bridge_type="0-1" depth="0" bridge_pci="0000:[c1-c1]">
        <object type="PCIDev" gp_index="16" pci_busid="0000:c1:00.0" pci_type="0380 [1002:740c] [0000:0000] 00" pci_link_speed="0.000000">
          <object type="Misc" gp_index="27" name="GPU 0000:c1:00.0 AMD gfx90a"/>
        </object>
      </object>
    </object>
  </object>
  <support name="discovery.pu"/>
  <support name="discovery.numa"/>
  <support name="discovery.numa_memory"/>
  <support name="discovery.disallowed_pu"/>
  <support name="discovery.disallowed_numa"/>
  <support name="custom.exported_support"/>
</topology>
