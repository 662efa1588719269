<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0xffffffff" complete_cpuset="0xffffffff" allowed_cpuset="0xffffffff" nodeset="0x00000003" complete_nodeset="0x00000003" allowed_nodeset="0x00000003" gp_index="1">
    <info name="Backend" value="Linux"/>
    <info name="OSName" value="Linux"/>
    <info name="OSRelease" value="7.3.0-fc-v793"/>
    <info name="OSVersion" value="#1 SMP PREEMPT_DYNAMIC Tue Jan  1 00:00:00 UTC 1980"/>
    <info name="HostName" value="node1"/>
    <info name="Architecture" value="x86_64"/>
    <info name="hwlocVersion" value="2.9.0"/>
    <info name="ProcessName" value="gpuseat"/>
    <info name="GpuseatFormat" value="1"/>
    <info name="GpuseatDevices" value="{&quot;host&quot;:&quot;node1&quot;,&quot;cpus&quot;:&quot;0-31&quot;,&quot;cores&quot;:[],&quot;slow_cpus&quot;:null,&quot;l3_caches&quot;:[],&quot;packages&quot;:[],&quot;numa_nodes&quot;:[{&quot;id&quot;:0,&quot;cpus&quot;:&quot;0-7,16-23&quot;},{&quot;id&quot;:1,&quot;cpus&quot;:&quot;8-15,24-31&quot;}],&quot;gpus&quot;:[{&quot;id&quot;:&quot;nvidia:0000:1a:00.0&quot;,&quot;vendor&quot;:&quot;nvidia&quot;,&quot;index&quot;:0,&quot;ordinal&quot;:null,&quot;pci&quot;:&quot;0000:1a:00.0&quot;,&quot;partition&quot;:null,&quot;name&quot;:&quot;NVIDIA H100&quot;,&quot;uuid&quot;:&quot;GPU-0ac0ffee-1111-2222-3333-444455556660&quot;,&quot;serial&quot;:&quot;1654321000000&quot;,&quot;memory_bytes&quot;:85899345920,&quot;numa&quot;:null,&quot;near_cpus&quot;:&quot;0-7,16-23&quot;,&quot;nic&quot;:null,&quot;link_width&quot;:16,&quot;max_link_width&quot;:16,&quot;hidden_by&quot;:null,&quot;device_file&quot;:null,&quot;architecture&quot;:&quot;sm_90&quot;,&quot;link_gigatransfers&quot;:32.0,&quot;chip_to_chip&quot;:false,&quot;links_up&quot;:4,&quot;file&quot;:{&quot;path&quot;:&quot;/dev/nvidia0&quot;,&quot;access&quot;:&quot;ok&quot;,&quot;group&quot;:null,&quot;mode&quot;:0},&quot;health&quot;:&quot;ok&quot;,&quot;compute_mode&quot;:&quot;shared&quot;,&quot;driver_order&quot;:0,&quot;speed_rank&quot;:null,&quot;minor&quot;:0,&quot;model_id&quot;:9008,&quot;integrated&quot;:false,&quot;memory_kind&quot;:&quot;dedicated&quot;,&quot;mig&quot;:false,&quot;parts&quot;:[],&quot;bridges&quot;:&quot;pci0000:1a&quot;},{&quot;id&quot;:&quot;nvidia:0000:2a:00.0&quot;,&quot;vendor&quot;:&quot;nvidia&quot;,&quot;index&quot;:1,&quot;ordinal&quot;:null,&quot;pci&quot;:&quot;0000:2a:00.0&quot;,&quot;partition&quot;:null,&quot;name&quot;:&quot;NVIDIA H100&quot;,&quot;uuid&quot;:&quot;GPU-0bc0ffee-1111-2222-3333-444455556661&quot;,&quot;serial&quot;:&quot;1654321000001&quot;,&quot;memory_bytes&quot;:85899345920,&quot;numa&quot;:null,&quot;near_cpus&quot;:&quot;0-7,16-23&quot;,&quot;nic&quot;:null,&quot;link_width&quot;:16,&quot;max_link_width&quot;:16,&quot;hidden_by&quot;:null,&quot;device_file&quot;:null,&quot;architecture&quot;:&quot;sm_90&quot;,&quot;link_gigatransfers&quot;:32.0,&quot;chip_to_chip&quot;:false,&quot;links_up&quot;:4,&quot;file&quot;:{&quot;path&quot;:&quot;/dev/nvidia1&quot;,&quot;access&quot;:&quot;ok&quot;,&quot;group&quot;:null,&quot;mode&quot;:0},&quot;health&quot;:&quot;ok&quot;,&quot;compute_mode&quot;:&quot;shared&quot;,&quot;driver_order&quot;:1,&quot;speed_rank&quot;:null,&quot;minor&quot;:1,&quot;model_id&quot;:9008,&quot;integrated&quot;:false,&quot;memory_kind&quot;:&quot;dedicated&quot;,&quot;mig&quot;:false,&quot;parts&quot;:[],&quot;bridges&quot;:&quot;pci0000:2a&quot;},{&quot;id&quot;:&quot;nvidia:0000:3a:00.0&quot;,&quot;vendor&quot;:&quot;nvidia&quot;,&quot;index&quot;:2,&quot;ordinal&quot;:null,&quot;pci&quot;:&quot;0000:3a:00.0&quot;,&quot;partition&quot;:null,&quot;name&quot;:&quot;NVIDIA H100&quot;,&quot;uuid&quot;:&quot;GPU-0cc0ffee-1111-2222-3333-444455556662&quot;,&quot;serial&quot;:&quot;1654321000002&quot;,&quot;memory_bytes&quot;:85899345920,&quot;numa&quot;:null,&quot;near_cpus&quot;:&quot;8-15,24-31&quot;,&quot;nic&quot;:null,&quot;link_width&quot;:16,&quot;max_link_width&quot;:16,&quot;hidden_by&quot;:null,&quot;device_file&quot;:null,&quot;architecture&quot;:&quot;sm_90&quot;,&quot;link_gigatransfers&quot;:32.0,&quot;chip_to_chip&quot;:false,&quot;links_up&quot;:4,&quot;file&quot;:{&quot;path&quot;:&quot;/dev/nvidia2&quot;,&quot;access&quot;:&quot;ok&quot;,&quot;group&quot;:null,&quot;mode&quot;:0},&quot;health&quot;:&quot;ok&quot;,&quot;compute_mode&quot;:&quot;shared&quot;,&quot;driver_order&quot;:2,&quot;speed_rank&quot;:null,&quot;minor&quot;:2,&quot;model_id&quot;:9008,&quot;integrated&quot;:false,&quot;memory_kind&quot;:&quot;dedicated&quot;,&quot;mig&quot;:false,&quot;parts&quot;:[],&quot;bridges&quot;:&quot;pci0000:3a&quot;},{&quot;id&quot;:&quot;nvidia:0000:4a:00.0&quot;,&quot;vendor&quot;:&quot;nvidia&quot;,&quot;index&quot;:3,&quot;ordinal&quot;:null,&quot;pci&quot;:&quot;0000:4a:00.0&quot;,&quot;partition&quot;:null,&quot;name&quot;:&quot;NVIDIA H100&quot;,&quot;uuid&quot;:&quot;GPU-0dc0ffee-1111-2222-3333-444455556663&quot;,&quot;serial&quot;:&quot;1654321000003&quot;,&quot;memory_bytes&quot;:85899345920,&quot;numa&quot;:null,&quot;near_cpus&quot;:&quot;8-15,24-31&quot;,&quot;nic&quot;:null,&quot;link_width&quot;:16,&quot;max_link_width&quot;:16,&quot;hidden_by&quot;:null,&quot;device_file&quot;:null,&quot;architecture&quot;:&quot;sm_90&quot;,&quot;link_gigatransfers&quot;:32.0,&quot;chip_to_chip&quot;:false,&quot;links_up&quot;:4,&quot;file&quot;:{&quot;path&quot;:&quot;/dev/nvidia3&quot;,&quot;access&quot;:&quot;ok&quot;,&quot;group&quot;:null,&quot;mode&quot;:0},&quot;health&quot;:&quot;ok&quot;,&quot;compute_mode&quot;:&quot;shared&quot;,&quot;driver_order&quot;:3,&quot;speed_rank&quot;:null,&quot;minor&quot;:3,&quot;model_id&quot;:9008,&quot;integrated&quot;:false,&quot;memory_kind&quot;:&quot;dedicated&quot;,&quot;mig&quot;:false,&quot;parts&quot;:[],&quot;bridges&quot;:&quot;pci0000:4a&quot;}],&quot;nics&quot;:[],&quot;links&quot;:[{&quot;from&quot;:&quot;nvidia:0000:1a:00.0&quot;,&quot;to&quot;:&quot;nvidia:0000:3a:00.0&quot;,&quot;kind&quot;:&quot;nvlink&quot;,&quot;count&quot;:4,&quot;gb_per_s&quot;:100.0,&quot;switched&quot;:false},{&quot;from&quot;:&quot;nvidia:0000:2a:00.0&quot;,&quot;to&quot;:&quot;nvidia:0000:4a:00.0&quot;,&quot;kind&quot;:&quot;nvlink&quot;,&quot;count&quot;:4,&quot;gb_per_s&quot;:100.0,&quot;switched&quot;:false}],&quot;nvidia&quot;:{&quot;loaded&quot;:true,&quot;version&quot;:&quot;580.65.06&quot;,&quot;control_files&quot;:[{&quot;path&quot;:&quot;/dev/nvidiactl&quot;,&quot;access&quot;:&quot;ok&quot;,&quot;group&quot;:null,&quot;mode&quot;:0},{&quot;path&quot;:&quot;/dev/nvidia-uvm&quot;,&quot;access&quot;:&quot;ok&quot;,&quot;group&quot;:null,&quot;mode&quot;:0}],&quot;mps&quot;:false,&quot;nvswitch&quot;:false,&quot;hierarchy&quot;:&quot;COMPOSITE&quot;,&quot;links_known&quot;:true},&quot;amd&quot;:{&quot;loaded&quot;:false,&quot;version&quot;:null,&quot;control_files&quot;:[],&quot;mps&quot;:false,&quot;nvswitch&quot;:false,&quot;hierarchy&quot;:&quot;COMPOSITE&quot;,&quot;links_known&quot;:false},&quot;intel&quot;:{&quot;loaded&quot;:false,&quot;version&quot;:null,&quot;control_files&quot;:[],&quot;mps&quot;:false,&quot;nvswitch&quot;:false,&quot;hierarchy&quot;:&quot;COMPOSITE&quot;,&quot;links_known&quot;:false}}"/>
    <object type="Package" os_index="0" cpuset="0x00ff00ff" complete_cpuset="0x00ff00ff" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="3">
      <object type="NUMANode" os_index="0" cpuset="0x00ff00ff" complete_cpuset="0x00ff00ff" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="104" local_memory="1073741824">
        <page_type size="4096" count="262144"/>
      </object>
      <object type="L3Cache" os_index="0" cpuset="0x000f000f" complete_cpuset="0x000f000f" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="8" cache_size="33554432" depth="3" cache_linesize="64" cache_associativity="16" cache_type="0">
        <object type="L2Cache" os_index="0" cpuset="0x00010001" complete_cpuset="0x00010001" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="7" cache_size="1048576" depth="2" cache_linesize="64" cache_associativity="16" cache_type="0">
          <object type="L1Cache" os_index="0" cpuset="0x00010001" complete_cpuset="0x00010001" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="6" cache_size="32768" depth="1" cache_linesize="64" cache_associativity="16" cache_type="1">
            <object type="Core" os_index="0" cpuset="0x00010001" complete_cpuset="0x00010001" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="2">
              <object type="PU" os_index="0" cpuset="0x00000001" complete_cpuset="0x00000001" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="5"/>
              <object type="PU" os_index="16" cpuset="0x00010000" complete_cpuset="0x00010000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="88"/>
            </object>
          </object>
        </object>
        <object type="L2Cache" os_index="1" cpuset="0x00020002" complete_cpuset="0x00020002" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="13" cache_size="1048576" depth="2" cache_linesize="64" cache_associativity="16" cache_type="0">
          <object type="L1Cache" os_index="1" cpuset="0x00020002" complete_cpuset="0x00020002" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="12" cache_size="32768" depth="1" cache_linesize="64" cache_associativity="16" cache_type="1">
            <object type="Core" os_index="1" cpuset="0x00020002" complete_cpuset="0x00020002" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="9">
              <object type="PU" os_index="1" cpuset="0x00000002" complete_cpuset="0x00000002" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="11"/>
              <object type="PU" os_index="17" cpuset="0x00020000" complete_cpuset="0x00020000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="89"/>
            </object>
          </object>
        </object>
        <object type="L2Cache" os_index="2" cpuset="0x00040004" complete_cpuset="0x00040004" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="18" cache_size="1048576" depth="2" cache_linesize="64" cache_associativity="16" cache_type="0">
          <object type="L1Cache" os_index="2" cpuset="0x00040004" complete_cpuset="0x00040004" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="17" cache_size="32768" depth="1" cache_linesize="64" cache_associativity="16" cache_type="1">
            <object type="Core" os_index="2" cpuset="0x00040004" complete_cpuset="0x00040004" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="14">
              <object type="PU" os_index="2" cpuset="0x00000004" complete_cpuset="0x00000004" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="16"/>
              <object type="PU" os_index="18" cpuset="0x00040000" complete_cpuset="0x00040000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="90"/>
            </object>
          </object>
        </object>
        <object type="L2Cache" os_index="3" cpuset="0x00080008" complete_cpuset="0x00080008" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="23" cache_size="1048576" depth="2" cache_linesize="64" cache_associativity="16" cache_type="0">
          <object type="L1Cache" os_index="3" cpuset="0x00080008" complete_cpuset="0x00080008" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="22" cache_size="32768" depth="1" cache_linesize="64" cache_associativity="16" cache_type="1">
            <object type="Core" os_index="3" cpuset="0x00080008" complete_cpuset="0x00080008" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="19">
              <object type="PU" os_index="3" cpuset="0x00000008" complete_cpuset="0x00000008" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="21"/>
              <object type="PU" os_index="19" cpuset="0x00080000" complete_cpuset="0x00080000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="91"/>
            </object>
          </object>
        </object>
      </object>
      <object type="L3Cache" os_index="4" cpuset="0x00f000f0" complete_cpuset="0x00f000f0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="29" cache_size="33554432" depth="3" cache_linesize="64" cache_associativity="16" cache_type="0">
        <object type="L2Cache" os_index="4" cpuset="0x00100010" complete_cpuset="0x00100010" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="28" cache_size="1048576" depth="2" cache_linesize="64" cache_associativity="16" cache_type="0">
          <object type="L1Cache" os_index="4" cpuset="0x00100010" complete_cpuset="0x00100010" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="27" cache_size="32768" depth="1" cache_linesize="64" cache_associativity="16" cache_type="1">
            <object type="Core" os_index="4" cpuset="0x00100010" complete_cpuset="0x00100010" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="24">
              <object type="PU" os_index="4" cpuset="0x00000010" complete_cpuset="0x00000010" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="26"/>
              <object type="PU" os_index="20" cpuset="0x00100000" complete_cpuset="0x00100000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="92"/>
            </object>
          </object>
        </object>
        <object type="L2Cache" os_index="5" cpuset="0x00200020" complete_cpuset="0x00200020" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="34" cache_size="1048576" depth="2" cache_linesize="64" cache_associativity="16" cache_type="0">
          <object type="L1Cache" os_index="5" cpuset="0x00200020" complete_cpuset="0x00200020" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="33" cache_size="32768" depth="1" cache_linesize="64" cache_associativity="16" cache_type="1">
            <object type="Core" os_index="5" cpuset="0x00200020" complete_cpuset="0x00200020" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="30">
              <object type="PU" os_index="5" cpuset="0x00000020" complete_cpuset="0x00000020" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="32"/>
              <object type="PU" os_index="21" cpuset="0x00200000" complete_cpuset="0x00200000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="93"/>
            </object>
          </object>
        </object>
        <object type="L2Cache" os_index="6" cpuset="0x00400040" complete_cpuset="0x00400040" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="39" cache_size="1048576" depth="2" cache_linesize="64" cache_associativity="16" cache_type="0">
          <object type="L1Cache" os_index="6" cpuset="0x00400040" complete_cpuset="0x00400040" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="38" cache_size="32768" depth="1" cache_linesize="64" cache_associativity="16" cache_type="1">
            <object type="Core" os_index="6" cpuset="0x00400040" complete_cpuset="0x00400040" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="35">
              <object type="PU" os_index="6" cpuset="0x00000040" complete_cpuset="0x00000040" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="37"/>
              <object type="PU" os_index="22" cpuset="0x00400000" complete_cpuset="0x00400000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="94"/>
            </object>
          </object>
        </object>
        <object type="L2Cache" os_index="7" cpuset="0x00800080" complete_cpuset="0x00800080" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="44" cache_size="1048576" depth="2" cache_linesize="64" cache_associativity="16" cache_type="0">
          <object type="L1Cache" os_index="7" cpuset="0x00800080" complete_cpuset="0x00800080" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="43" cache_size="32768" depth="1" cache_linesize="64" cache_associativity="16" cache_type="1">
            <object type="Core" os_index="7" cpuset="0x00800080" complete_cpuset="0x00800080" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="40">
              <object type="PU" os_index="7" cpuset="0x00000080" complete_cpuset="0x00000080" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="42"/>
              <object type="PU" os_index="23" cpuset="0x00800000" complete_cpuset="0x00800000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="95"/>
            </object>
          </object>
        </object>
      </object>
      <object type="Bridge" gp_index="110" bridge_type="0-1" depth="0" bridge_pci="0000:[1a-1a]">
        <object type="PCIDev" gp_index="109" pci_busid="0000:1a:00.0" pci_type="0302 [10de:2330] [0000:0000] 00" pci_link_speed="0.000000">
          <object type="Misc" gp_index="114" name="GPU 0000:1a:00.0 NVIDIA H100"/>
        </object>
      </object>
      <object type="Bridge" gp_index="111" bridge_type="0-1" depth="0" bridge_pci="0000:[2a-2a]">
        <object type="PCIDev" gp_index="108" pci_busid="0000:2a:00.0" pci_type="0302 [10de:2330] [0000:0000] 00" pci_link_speed="0.000000">
          <object type="Misc" gp_index="115" name="GPU 0000:2a:00.0 NVIDIA H100"/>
        </object>
      </object>
    </object>
    <object type="Package" os_index="1" cpuset="0xff00ff00" complete_cpuset="0xff00ff00" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="46">
      <object type="NUMANode" os_index="1" cpuset="0xff00ff00" complete_cpuset="0xff00ff00" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="105" local_memory="1073741824">
        <page_type size="4096" count="262144"/>
      </object>
      <object type="L3Cache" os_index="8" cpuset="0x0f000f00" complete_cpuset="0x0f000f00" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="51" cache_size="33554432" depth="3" cache_linesize="64" cache_associativity="16" cache_type="0">
        <object type="L2Cache" os_index="8" cpuset="0x01000100" complete_cpuset="0x01000100" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="50" cache_size="1048576" depth="2" cache_linesize="64" cache_associativity="16" cache_type="0">
          <object type="L1Cache" os_index="8" cpuset="0x01000100" complete_cpuset="0x01000100" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="49" cache_size="32768" depth="1" cache_linesize="64" cache_associativity="16" cache_type="1">
            <object type="Core" os_index="8" cpuset="0x01000100" complete_cpuset="0x01000100" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="45">
              <object type="PU" os_index="8" cpuset="0x00000100" complete_cpuset="0x00000100" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="48"/>
              <object type="PU" os_index="24" cpuset="0x01000000" complete_cpuset="0x01000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="96"/>
            </object>
          </object>
        </object>
        <object type="L2Cache" os_index="9" cpuset="0x02000200" complete_cpuset="0x02000200" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="56" cache_size="1048576" depth="2" cache_linesize="64" cache_associativity="16" cache_type="0">
          <object type="L1Cache" os_index="9" cpuset="0x02000200" complete_cpuset="0x02000200" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="55" cache_size="32768" depth="1" cache_linesize="64" cache_associativity="16" cache_type="1">
            <object type="Core" os_index="9" cpuset="0x02000200" complete_cpuset="0x02000200" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="52">
              <object type="PU" os_index="9" cpuset="0x00000200" complete_cpuset="0x00000200" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="54"/>
              <object type="PU" os_index="25" cpuset="0x02000000" complete_cpuset="0x02000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="97"/>
            </object>
          </object>
        </object>
        <object type="L2Cache" os_index="10" cpuset="0x04000400" complete_cpuset="0x04000400" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="61" cache_size="1048576" depth="2" cache_linesize="64" cache_associativity="16" cache_type="0">
          <object type="L1Cache" os_index="10" cpuset="0x04000400" complete_cpuset="0x04000400" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="60" cache_size="32768" depth="1" cache_linesize="64" cache_associativity="16" cache_type="1">
            <object type="Core" os_index="10" cpuset="0x04000400" complete_cpuset="0x04000400" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="57">
              <object type="PU" os_index="10" cpuset="0x00000400" complete_cpuset="0x00000400" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="59"/>
              <object type="PU" os_index="26" cpuset="0x04000000" complete_cpuset="0x04000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="98"/>
            </object>
          </object>
        </object>
        <object type="L2Cache" os_index="11" cpuset="0x08000800" complete_cpuset="0x08000800" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="66" cache_size="1048576" depth="2" cache_linesize="64" cache_associativity="16" cache_type="0">
          <object type="L1Cache" os_index="11" cpuset="0x08000800" complete_cpuset="0x08000800" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="65" cache_size="32768" depth="1" cache_linesize="64" cache_associativity="16" cache_type="1">
            <object type="Core" os_index="11" cpuset="0x08000800" complete_cpuset="0x08000800" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="62">
              <object type="PU" os_index="11" cpuset="0x00000800" complete_cpuset="0x00000800" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="64"/>
              <object type="PU" os_index="27" cpuset="0x08000000" complete_cpuset="0x08000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="99"/>
            </object>
          </object>
        </object>
      </object>
      <object type="L3Cache" os_index="12" cpuset="0xf000f000" complete_cpuset="0xf000f000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="72" cache_size="33554432" depth="3" cache_linesize="64" cache_associativity="16" cache_type="0">
        <object type="L2Cache" os_index="12" cpuset="0x10001000" complete_cpuset="0x10001000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="71" cache_size="1048576" depth="2" cache_linesize="64" cache_associativity="16" cache_type="0">
          <object type="L1Cache" os_index="12" cpuset="0x10001000" complete_cpuset="0x10001000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="70" cache_size="32768" depth="1" cache_linesize="64" cache_associativity="16" cache_type="1">
            <object type="Core" os_index="12" cpuset="0x10001000" complete_cpuset="0x10001000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="67">
              <object type="PU" os_index="12" cpuset="0x00001000" complete_cpuset="0x00001000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="69"/>
              <object type="PU" os_index="28" cpuset="0x10000000" complete_cpuset="0x10000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="100"/>
            </object>
          </object>
        </object>
        <object type="L2Cache" os_index="13" cpuset="0x20002000" complete_cpuset="0x20002000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="77" cache_size="1048576" depth="2" cache_linesize="64" cache_associativity="16" cache_type="0">
          <object type="L1Cache" os_index="13" cpuset="0x20002000" complete_cpuset="0x20002000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="76" cache_size="32768" depth="1" cache_linesize="64" cache_associativity="16" cache_type="1">
            <object type="Core" os_index="13" cpuset="0x20002000" complete_cpuset="0x20002000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="73">
              <object type="PU" os_index="13" cpuset="0x00002000" complete_cpuset="0x00002000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="75"/>
              <object type="PU" os_index="29" cpuset="0x20000000" complete_cpuset="0x20000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="101"/>
            </object>
          </object>
        </object>
        <object type="L2Cache" os_index="14" cpuset="0x40004000" complete_cpuset="0x40004000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="82" cache_size="1048576" depth="2" cache_linesize="64" cache_associativity="16" cache_type="0">
          <object type="L1Cache" os_index="14" cpuset="0x40004000" complete_cpuset="0x40004000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="81" cache_size="32768" depth="1" cache_linesize="64" cache_associativity="16" cache_type="1">
            <object type="Core" os_index="14" cpuset="0x40004000" complete_cpuset="0x40004000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="78">
              <object type="PU" os_index="14" cpuset="0x00004000" complete_cpuset="0x00004000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="80"/>
              <object type="PU" os_index="30" cpuset="0x40000000" complete_cpuset="0x40000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="102"/>
            </object>
          </object>
        </object>
        <object type="L2Cache" os_index="15" cpuset="0x80008000" complete_cpuset="0x80008000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="87" cache_size="1048576" depth="2" cache_linesize="64" cache_associativity="16" cache_type="0">
          <object type="L1Cache" os_index="15" cpuset="0x80008000" complete_cpuset="0x80008000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="86" cache_size="32768" depth="1" cache_linesize="64" cache_associativity="16" cache_type="1">
            <object type="Core" os_index="15" cpuset="0x80008000" complete_cpuset="0x80008000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="83">
              <object type="PU" os_index="15" cpuset="0x00008000" complete_cpuset="0x00008000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="85"/>
              <object type="PU" os_index="31" cpuset="0x80000000" complete_cpuset="0x80000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="103"/>
            </object>
          </object>
        </object>
      </object>
      <object type="Bridge" gp_index="112" bridge_type="0-1" depth="0" bridge_pci="0000:[3a-3a]">
        <object type="PCIDev" gp_index="107" pci_busid="0000:3a:00.0" pci_type="0302 [10de:2330] [0000:0000] 00" pci_link_speed="0.000000">
          <object type="Misc" gp_index="116" name="GPU 0000:3a:00.0 NVIDIA H100"/>
        </object>
      </object>
      <object type="Bridge" gp_index="113" bridge_type="0-1" depth="0" bridge_pci="0000:[4a-4a]">
        <object type="PCIDev" gp_index="106" pci_busid="0000:4a:00.0" pci_type="0302 [10de:2330] [0000:0000] 00" pci_link_speed="0.000000">
          <object type="Misc" gp_index="117" name="GPU 0000:4a:00.0 NVIDIA H100"/>
        </object>
      </object>
    </object>
  </object>
  <support name="discovery.pu"/>
  <support name="discovery.numa"/>
  <support name="discovery.numa_memory"/>
  <support name="discovery.disallowed_pu"/>
  <support name="discovery.disallowed_numa"/>
  <support name="discovery.cpukind_efficiency"/>
  <support name="custom.exported_support"/>
  <cpukind cpuset="0xffffffff" forced_efficiency="0">
    <info name="LinuxCapacity" value="1024"/>
  </cpukind>
</topology>
